# Writes data.csv and values.csv: what R's lm gives for each line of formulas.txt.
# Run in this folder with `Rscript values.R`. The files here are from R 4.5.3.
library(splines)
set.seed(1)
n <- 48
normals <- function() round(rnorm(n), 2)
d <- data.frame(
  x = round(runif(n, 1, 10), 2), z = normals(), k = sample(5, n, TRUE), b = runif(n) < 0.5,
  g = sample(c("a", "b", "c"), n, TRUE), Sepal.Length = 1 + abs(normals()), x.1 = normals(),
  `dose mg` = normals(), gap = replace(normals(), c(3, 17, 44), NA), check.names = FALSE
)
d$y <- round(sin(d$x) + d$z + rnorm(n), 2)
d$x[41:42] <- c(0.4, 11.5)
write.csv(d, "data.csv", row.names = FALSE)
old <- d[1:40, ]
shown <- c(1:4, 41:48)

# R learns these again from the new rows, so it is given the values from the old ones.
edges <- seq(min(old$x), max(old$x), length.out = 4) + c(-1, 0, 0, 1) * diff(range(old$x)) / 1000
stopifnot(identical(as.integer(cut(old$x, 3)), as.integer(cut(old$x, edges))))
learnt <- c(
  "y ~ cut(x, 3)" = "y ~ cut(x, edges)",
  "y ~ cut(x, breaks = 3) * b" = "y ~ cut(x, edges) * b",
  "y ~ cut(x, quantile(x), include.lowest = TRUE)" = "y ~ cut(x, quantile(old$x), include.lowest = TRUE)",
  "y ~ I((x - mean(x)) / sd(x))" = "y ~ I((x - mean(old$x)) / sd(old$x))",
  "y ~ I(x > median(x, na.rm = TRUE))" = "y ~ I(x > median(old$x))",
  "y ~ I(x - mean(x, 0.2)) + I(z / var(x, z))" = "y ~ I(x - mean(old$x, 0.2)) + I(z / var(old$x, old$z))",
  "y ~ I(gap - mean(gap, na.rm = TRUE))" = "y ~ I(gap - mean(old$gap, na.rm = TRUE))",
  "y ~ I(x / max(x, 20)) + I(z - min(z, na.rm = TRUE)) + I(k / sum(k, x))" =
    "y ~ I(x / 20) + I(z - min(old$z)) + I(k / sum(old$k, old$x))",
  "y ~ ns(x, knots = 5, Boundary.knots = range(x))" = "y ~ ns(x, knots = 5, Boundary.knots = range(old$x))",
  setNames(
    sprintf("y ~ I(x - quantile(old$x, 0.33, type = %d))", 1:9),
    sprintf("y ~ I(x - quantile(x, 0.33, names = FALSE, type = %d))", 1:9)
  )
)
plain <- readLines("formulas.txt")
formulas <- c(setNames(plain, plain), learnt)
joined <- function(values) paste(sprintf("%.10g", values), collapse = " ")
rows <- lapply(names(formulas), function(name) {
  fit <- lm(as.formula(formulas[[name]]), old)
  data.frame(
    formula = name, rows = nobs(fit), coefficients = joined(na.omit(coef(fit))),
    predictions = joined(suppressWarnings(predict(fit, d[shown, ])))
  )
})
write.csv(do.call(rbind, rows), "values.csv", row.names = FALSE)
