# Evaluates each line of standard input: first load__(...), then answer__(...).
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
    if (is.environment(value)) value <- as.list(value)
    if (is.function(value)) {
      '{"()":1}'
    } else if (is.list(value) && depth < 3) {
      names <- if (is.null(names(value))) character(length(value)) else names(value)
      keys <- ifelse(nzchar(names) & names == make.names(names), paste0("$", names), sprintf("[[%d]]", seq_along(value)))
      keyed(keys, vapply(value, as_json, "", depth + 1))
    } else if (!(is.numeric(value) || is.logical(value) || is.character(value)) || length(value) > 2e5) {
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
    cat("\n", keyed(c("id", "failed", key), c(as_json(id), listed(failed), json)), "\n", sep = "")
    flush(stdout())
  }

  # The value; or the error with its line, in JSON.
  tried <- function(code) {
    where <- ""
    locate <- function(problem) for (frame in sys.calls()) {
      line <- attr(frame, "srcref")
      if (!is.null(line)) where <<- sprintf(" (%s, line %d)", attr(line, "srcfile")$filename, line[1])
    }
    tryCatch(list(value = withCallingHandlers(code, error = locate)), error = function(problem) {
      list(error = as_json(paste0("Error: ", conditionMessage(problem), where)))
    })
  }

  parsed <- function(script) {
    lines <- readLines(script, warn = FALSE, encoding = "UTF-8")
    parse(text = lines, srcfile = srcfilecopy(name, lines), keep.source = TRUE)
  }

  load__ <- function(script, file) {
    name <<- basename(file)
    loaded <- tried(parsed(script))
    if (is.null(loaded$error)) send("ready", "values", "[]") else send("ready", "error", loaded$error)
  }

  answer__ <- function(scripts, hidden, names, values, call, asked) {
    rm(list = ls(globalenv(), all.names = TRUE), envir = globalenv())
    failed <<- kept <<- list()
    ours$given__ <- given <- structure(values, names = unlist(names))
    ours$keep__ <- function(frame) for (x in intersect(unlist(hidden), ls(frame))) try(kept[[x]] <<- frame[[x]], TRUE)
    scope <- new.env(parent = list2env(given, parent = globalenv()))
    ran <- tried({
      set.seed(0)
      eval(parsed(scripts[[1]]), globalenv())
      set.seed(0)
      result <- NULL
      for (statement in parse(text = call, keep.source = FALSE)) {
        result <- eval(statement, scope)
        list2env(mget(setdiff(ls(scope), names), scope), globalenv())
      }
    })
    if (!is.null(ran$error)) return(send("reply", "error", ran$error))
    own <- c(as.list(globalenv()), kept, if (nzchar(call)) list(result = result), as.list(scope))
    seen <- list2env(c(given, own), parent = globalenv())
    values <- lapply(asked, function(text) tried(as_json(eval(str2lang(text), seen))))
    send("reply", "values", listed(vapply(values, function(found) keyed(names(found), found[[1]]), "")))
  }

  name <- ""
  failed <- kept <- list()
  ours <- attach(NULL, name = "reflin")
  ours$attempt__ <- function(statement, names) {
    earlier <- kept
    if (is.null(cause <- tried(statement)$error)) return(invisible())
    kept <<- earlier
    failed <<- c(failed, listed(c(as_json(names), cause)))
    rm(list = intersect(strsplit(names, " ")[[1]], ls(globalenv())), envir = globalenv())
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
