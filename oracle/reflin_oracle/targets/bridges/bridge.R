# Evaluates each line of standard input: first load_target(...), then answer(...).
# Its own names are local, so that the target may use any.
local(envir = new.env(parent = baseenv()), {
  listed <- function(parts) paste0("[", paste(parts, collapse = ","), "]")
  keyed <- function(keys, parts) {
    paste0("{", paste(vapply(keys, as_json, ""), parts, sep = ":", collapse = ","), "}")
  }
  as_json <- function(value, depth = 0) {
    if (is.factor(value)) value <- suppressWarnings(as.numeric(as.character(value)))
    if (is.data.frame(value)) value <- as.matrix(value)
    if (is.complex(value) && all(Im(value) == 0)) value <- Re(value)
    if (is.environment(value) && depth < 2) value <- as.list(value)
    if (is.function(value)) {
      '{"()":1}'
    } else if (is.list(value)) {
      names <- if (is.null(names(value))) character(length(value)) else names(value)
      keys <- ifelse(nzchar(names) & names == make.names(names), paste0("$", names), sprintf("[[%d]]", seq_along(value)))
      keyed(keys, vapply(value, as_json, "", depth + 1))
    } else if (!(is.numeric(value) || is.logical(value) || is.character(value))) {
      "null"
    } else if (is.matrix(value)) {
      listed(apply(value, 1, function(row) listed(vapply(row, as_json, ""))))
    } else if (length(value) != 1) {
      listed(vapply(value, as_json, ""))
    } else if (is.character(value)) {
      paste0('"', gsub("[[:cntrl:]]", " ", gsub('(["\\\\])', "\\\\\\1", value)), '"')
    } else if (is.na(value)) {
      "NaN"
    } else if (is.logical(value)) {
      tolower(value)
    } else {
      sub("Inf", "Infinity", sprintf("%.17g", as.numeric(value)))
    }
  }

  send <- function(id, key, json) {
    cat("\n", keyed(c("id", key), c(as_json(id), json)), "\n", sep = "")
    flush(stdout())
  }

  # The value, or the error with its line. For a name without a value, it is the error of the
  # statement that should have given one.
  tried <- function(code) {
    where <- ""
    locate <- function(problem) for (frame in sys.calls()) {
      line <- attr(frame, "srcref")
      if (!is.null(line)) where <<- sprintf(" (%s, line %d)", attr(line, "srcfile")$filename, line[1])
    }
    tryCatch(list(value = withCallingHandlers(code, error = locate)), error = function(problem) {
      text <- conditionMessage(problem)
      missing <- if (grepl("not f(ou|i)nd", text)) sub(".*?['\"](.*?)['\"].*", "\\1", text, perl = TRUE) else "?"
      cause <- c(failures[[missing]], if (grepl("find function", text)) failures[["*"]])
      list(error = c(cause, paste0("Error: ", text, where))[1])
    })
  }

  parsed <- function(script) {
    if (is.null(scripts[[script]])) {
      lines <- readLines(script, warn = FALSE, encoding = "UTF-8")
      scripts[[script]] <<- parse(text = lines, srcfile = srcfilecopy(name, lines), keep.source = TRUE)
    }
    scripts[[script]]
  }

  load_target <- function(script, file) {
    name <<- basename(file)
    loaded <- tried(parsed(script))
    if (is.null(loaded$error)) send("ready", "values", "[]") else send("ready", "error", as_json(loaded$error))
  }

  # The last function to end is the one that was called.
  keep_locals <- function() for (name in ls(globalenv())) {
    if (typeof(f <- get(name, globalenv())) != "closure" || !identical(environment(f), globalenv())) next
    body(f) <- call("{", bquote(on.exit(assign("frame__", environment(), .(ours)))), body(f))
    assign(name, f, globalenv())
  }

  answer <- function(script, given, call, asked) {
    rm(list = ls(globalenv(), all.names = TRUE), envir = globalenv())
    failures <<- list()
    ours$given__ <- given
    ours$frame__ <- NULL
    bound <- list2env(given, parent = globalenv())
    scope <- new.env(parent = bound)
    ran <- tried({
      set.seed(0)
      eval(parsed(script), globalenv())
      if (nzchar(call) && any(grepl("^[[:alnum:]._]+$", setdiff(unlist(asked), "result")))) keep_locals()
      set.seed(0)
      result <- NULL
      for (statement in parse(text = call, keep.source = FALSE)) {
        result <- eval(statement, scope)
        list2env(mget(setdiff(ls(scope), names(given)), scope), globalenv())
      }
      if (nzchar(call) && !is.null(result) || !exists("result", scope)) assign("result", result, scope)
    })
    if (!is.null(ran$error)) return(send("reply", "error", as_json(ran$error)))
    rm(list = intersect(names(given), c(ls(globalenv()), names(failures))), envir = bound)
    if (!is.null(ours$frame__)) list2env(as.list(ours$frame__)[setdiff(ls(ours$frame__), ls(scope))], scope)
    values <- lapply(asked, function(text) tried(as_json(eval(str2lang(text), scope))))
    send("reply", "values", listed(vapply(values, function(found) {
      keyed(names(found), if (is.null(found$error)) found$value else as_json(found$error))
    }, "")))
  }

  name <- ""
  failures <- scripts <- list()
  ours <- attach(NULL, name = "reflin")
  ours$attempt__ <- function(statement, names) {
    if (is.null(cause <- tried(statement)$error)) return(invisible())
    names <- strsplit(names, " ")[[1]]
    failures[names] <<- cause
    rm(list = intersect(names, ls(globalenv())), envir = globalenv())
  }
  # There is no screen and nobody at it. R never works out an argument that is not used.
  for (idle in c("plot", "points", "lines", "abline", "legend", "text", "title", "curve", "hist", "par", "View",
                 "ggsave", "dev.new", "dev.off", "Sys.sleep", "install.packages")) {
    ours[[idle]] <- function(...) invisible()
  }
  options(warn = -1, device = function(...) grDevices::pdf(NULL))
  requests <- file("stdin", "r", encoding = "UTF-8")
  while (length(line <- readLines(requests, 1))) eval(parse(text = line, keep.source = FALSE))
})
