# Times ranger or rpart on the files that worker.py wrote to a folder, and writes the results there.
arguments <- commandArgs(trailingOnly = TRUE)
file <- function(name) file.path(arguments[1], name)
peer <- arguments[2]
numbers <- as.integer(arguments[-(1:2)])
names(numbers) <- c("n", "d", "n_train", "n_splits", "is_regression", "mtry", "leaf", "threads", "trees")

with(as.list(numbers), {
  X <- matrix(readBin(file("X"), "double", n * d), n, byrow = TRUE)
  colnames(X) <- paste0("x", 1:d)
  y <- readBin(file("y"), "double", n)
  if (!is_regression) y <- factor(y)
  orders <- matrix(readBin(file("orders"), "integer", n * n_splits), n) + 1

  prepare <- function(rows) {
    if (peer == "ranger") X[rows, , drop = FALSE] else data.frame(X[rows, , drop = FALSE], y = y[rows])
  }
  fit <- function(x, y, seed) {
    if (peer == "ranger") {
      # min.bucket, which limits a leaf's size as the others do, needs ranger 0.15 or later.
      return(ranger::ranger(
        x = x, y = y, num.trees = trees, mtry = mtry, min.bucket = leaf, min.node.size = 2 * leaf - 1,
        num.threads = threads, oob.error = FALSE, verbose = FALSE, seed = seed
      ))
    }
    set.seed(seed)
    tree <- rpart::rpart(y ~ ., x, cp = 0, xval = 10, maxsurrogate = 0, maxcompete = 0)
    table <- tree$cptable
    best <- which.min(table[, "xerror"])
    rpart::prune(tree, table[which(table[, "xerror"] <= table[best, "xerror"] + table[best, "xstd"])[1], "CP"])
  }
  guess <- function(model, x) {
    out <- if (peer == "ranger") {
      predict(model, x, num.threads = threads, verbose = FALSE)$predictions
    } else {
      predict(model, x, type = if (is_regression) "vector" else "class")
    }
    if (is_regression) unname(out) else as.numeric(as.character(out))
  }
  least_time <- function(call) {
    times <- c()
    while (length(times) < 200 && sum(times) < 0.4) {
      started <- Sys.time()
      result <- call()
      times <- c(times, as.numeric(Sys.time() - started, units = "secs"))
    }
    list(seconds = min(times), result = result)
  }

  warm <- orders[1:min(100, n_train), 1]
  suppressWarnings(fit(prepare(warm), y[warm], 1))
  predictions <- c()
  for (split in 1:n_splits) {
    rows <- orders[1:n_train, split]
    train <- prepare(rows)
    test <- prepare(orders[-(1:n_train), split])
    if (split == 1) {
      fitted <- least_time(function() fit(train, y[rows], split))
      model <- fitted$result
      batch <- least_time(function() guess(model, test))
      row <- test[1, , drop = FALSE]
      one <- least_time(function() guess(model, row))
      writeBin(c(fitted$seconds, batch$seconds, one$seconds), file("seconds"))
    } else {
      model <- fit(train, y[rows], split)
    }
    predictions <- c(predictions, guess(model, test))
  }
  writeBin(predictions, file("predictions"))
})
