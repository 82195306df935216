# Writes figures.csv. Run `Rscript recipe.R` in this folder; it needs the package loo.
# The matrix is made by arithmetic alone, so that test_criteria.py can make the same one.
library(loo)

log_likelihood <- function(draws, stretch) {
  s <- seq_len(draws)
  mu <- 0.1 + 0.25 * stretch * qnorm((s * sqrt(2)) %% 1)
  sigma <- exp(0.2 * qnorm((s * sqrt(3)) %% 1))
  y <- c(qnorm((1:18 * sqrt(5)) %% 1), 3.5, -6)
  sapply(y, function(value) dnorm(value, mu, sigma, log = TRUE))
}

rows <- list()
for (draws in c(1000, 4000)) {
  one <- log_likelihood(draws, 1)
  l <- suppressWarnings(loo(one, r_eff = 1))
  w <- suppressWarnings(waic(one))
  other <- suppressWarnings(loo(log_likelihood(draws, 2), r_eff = 1))
  gap <- loo_compare(l, other)
  rows[[length(rows) + 1]] <- data.frame(
    draws = draws,
    elpd_loo = l$estimates["elpd_loo", 1], se_loo = l$estimates["elpd_loo", 2],
    p_loo = l$estimates["p_loo", 1],
    elpd_waic = w$estimates["elpd_waic", 1], se_waic = w$estimates["elpd_waic", 2],
    p_waic = w$estimates["p_waic", 1],
    least_k = min(l$diagnostics$pareto_k), max_k = max(l$diagnostics$pareto_k),
    loo_diff = gap[2, "elpd_diff"], loo_diff_se = gap[2, "se_diff"],
    made_with = paste("R", getRversion(), "loo", packageVersion("loo"))
  )
}
write.csv(do.call(rbind, rows), "figures.csv", row.names = FALSE)
