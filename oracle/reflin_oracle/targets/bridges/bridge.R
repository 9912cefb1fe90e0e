# Evaluates each line of standard input: first load_target(...), then answer(...).
# Its own names are local, so that the target may use any.
local({
  as_json <- function(value) {
    listed <- function(parts) paste0("[", paste(parts, collapse = ","), "]")
    if (is.factor(value)) value <- suppressWarnings(as.numeric(as.character(value)))
    if (is.data.frame(value)) value <- as.matrix(value)
    if (is.complex(value) && all(Im(value) == 0)) value <- Re(value)
    if (is.list(value)) {
      parts <- vapply(value, as_json, "")
      if (is.null(names(value))) return(listed(parts))
      keys <- vapply(make.unique(names(value)), as_json, "")
      paste0("{", paste(keys, parts, sep = ":", collapse = ","), "}")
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

  send <- function(id, ...) {
    cat("\n", as_json(list(id = id, ...)), "\n", sep = "")
    flush(stdout())
  }

  described <- function(f) {
    formal <- formals(f)
    given <- setdiff(names(formal), "...")
    dots <- length(given) < 2 && "..." %in% names(formal)
    parameters <- lapply(given, function(name) list(name, identical(formal[[name]], quote(expr = ))))
    if (dots) parameters <- list(list("X", TRUE), list("t", TRUE))
    list(stages = list(parameters), uses = as.list(unique(all.names(body(f)))), dots = dots)
  }

  # Functions are defined, and any other value is worked out only if it is used.
  define <- function(statement) {
    head <- if (is.call(statement)) deparse(statement[[1]])[1] else ""
    if (head %in% c("library", "require")) try(eval(statement, globalenv()), silent = TRUE)
    if (!head %in% c("<-", "=", "<<-") || !is.name(statement[[2]])) return()
    name <- as.character(statement[[2]])
    value <- statement[[3]]
    if (is.call(value) && identical(value[[1]], as.name("function"))) {
      assign(name, eval(value, globalenv()), globalenv())
      definitions[[name]] <<- described(get(name, globalenv()))
    } else if (!name %in% c(names(definitions), all.names(value))) {
      # R looks at a variable called t on its way to the function t, so a failure is only NULL.
      lazy <- bquote(tryCatch(.(value), error = function(problem) NULL))
      do.call(delayedAssign, list(name, lazy, globalenv(), globalenv()))
    }
  }

  definitions <- list()
  load_target <- function(file) {
    tryCatch({
      lines <- sub("^\ufeff", "", iconv(readLines(file, warn = FALSE), "UTF-8", "UTF-8", sub = "?"))
      source <- srcfilecopy(basename(file), lines)
      for (statement in parse(text = lines, srcfile = source, keep.source = TRUE)) define(statement)
      send("ready", definitions = definitions)
    }, error = function(problem) send("ready", error = conditionMessage(problem)))
  }

  load_member <- function(package, name) {
    tryCatch({
      assign(name, getExportedValue(package, name), globalenv())
      send("ready", definitions = setNames(list(described(get(name, globalenv()))), name))
    }, error = function(problem) send("ready", error = conditionMessage(problem)))
  }

  answer <- function(id, call, points) {
    set.seed(0)
    where <- ""
    locate <- function(problem) {
      for (frame in sys.calls()) {
        line <- attr(frame, "srcref")
        if (!is.null(line)) where <<- sprintf(" (%s, line %d)", attr(line, "srcfile")$filename, line[1])
      }
    }
    tryCatch(withCallingHandlers({
      result <- eval(call, globalenv())
      methods <- lapply(oldClass(result), getS3method, f = "predict", optional = TRUE)
      if (is.function(result)) {
        send(id, result = list(predictions = c(result(points))))
      } else if (length(unlist(methods)) && !inherits(result, "lm")) {
        labels <- predict(result, points)
        send(id, result = unclass(result), predictions = if (is.list(labels)) labels$class else c(labels))
      } else {
        send(id, result = if (is.data.frame(result)) result else unclass(result))
      }
    }, error = locate), error = function(problem) {
      send(id, error = paste0("Error: ", conditionMessage(problem), where))
    })
  }

  options(warn = -1, device = function(...) grDevices::pdf(NULL))
  requests <- file("stdin", "r")
  while (length(line <- readLines(requests, 1))) eval(parse(text = line, keep.source = FALSE))
})
