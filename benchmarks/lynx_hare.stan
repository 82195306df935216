// Lotka-Volterra on the Hudson's Bay pelts, as Stan's side of time_ode.py.
functions {
  vector rates(real t, vector z, real alpha, real beta, real gamma, real delta) {
    return [(alpha - beta * z[2]) * z[1], (delta * z[1] - gamma) * z[2]]';
  }
}
data {
  int N;
  array[N] real t;  // The first is the origin.
  vector[N] hare;
  vector[N] lynx;
}
parameters {
  real<lower=0> alpha, beta, gamma, delta, hare0, lynx0, hare_sigma, lynx_sigma;
}
model {
  array[N] vector[2] z;
  z[1] = [hare0, lynx0]';
  // Without a limit on the steps, wild proposals early in the warm-up take minutes.
  z[2:] = ode_rk45_tol(rates, z[1], t[1], t[2:], 1e-5, 1e-3, 1000, alpha, beta, gamma, delta);
  [alpha, gamma] ~ normal(1, 0.5);
  [beta, delta] ~ normal(0.05, 0.05);
  [hare0, lynx0] ~ lognormal(log(10), 1);
  [hare_sigma, lynx_sigma] ~ lognormal(-1, 1);
  hare ~ lognormal(log(z[:, 1]), hare_sigma);
  lynx ~ lognormal(log(z[:, 2]), lynx_sigma);
}
