# Writes indicators.csv: the names, coefficients and predictions of fixest 0.14.2 for terms with i().
# Run in this folder with `Rscript indicators.R`, after values.R.
library(fixest)
d <- read.csv("data.csv")
d <- transform(d, rel = k - 3, tr = as.numeric(b), h = ifelse(z > 0, "u", "v"))
d$holed <- replace(d$g, c(2, 5), NA)
d$never <- replace(d$rel, d$k == 5, Inf)
terms <- c(
  "i(rel)", "0 + i(rel)", "i(rel, ref=-1)", "0 + i(rel, ref=-1)", "i(rel, -1)", "i(rel, ref='-1')",
  "i(rel, ref=c(-1, 2))", "i(rel, ref=c(1, 9))", "i(rel, ref=TRUE)", "i(rel, ref=1)", "i(g, 'b')",
  "i(k, tr)", "i(k, tr, ref=1)", "i(k, tr, 2)", "i(k, b, ref=1)", "i(k, log(x))", "i(g, var=x)",
  "i(g, h)", "i(g, i.h)", "i(g, i.tr)", "i(g, h, ref='a')", "i(g, h, ref='a', ref2='u')",
  "i(g, h, keep2='u')", "i(g, factor(k), keep2=1:2)", "i(rel, keep=-1:1)", "i(g, ref='@a|b')",
  "i(rel, keep=-1:1, ref=0)", "i(rel, keep=c(1, 9))", "i(b)", "i(b, x)", "i(holed)", "i(g, gap)",
  "i(rel, ref=-1):x", "x:i(g)", "i(g) + i(k)", "0 + i(g) + i(k)", "i(k/2)", "i(factor(k))",
  "i(factor(g, c('c', 'a', 'b')))", "i(never, ref=c(-1, Inf))", "i(rel, bin=list(lo=-2:-1))",
  "i(rel, bin=list('1'=1:2), ref=-1)", "i(rel, tr, bin=list(late=1:2), ref=-1)",
  "i(h, i.k, bin2=list(low=1:3))", "z + i(rel, ref=-2:-1)"
)
joined <- function(values) paste(sprintf("%.10g", values), collapse = " ")
rows <- lapply(terms, function(term) {
  fit <- feols(as.formula(paste("y ~", term)), d, notes = FALSE)
  data.frame(
    term = term, rows = nobs(fit), names = paste(names(coef(fit)), collapse = ";"),
    coefficients = joined(coef(fit)), fitted = joined(tail(fitted(fit), 4))
  )
})
write.csv(do.call(rbind, rows), "indicators.csv", row.names = FALSE)
