"""Normal classes with one precision matrix. Their estimates are Fisher's discriminant."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import expit, log_softmax, ndtr, ndtri, softmax

from bayeslin._bayes.records import Draws, Mode, Point, Sampling
from bayeslin._bayes.wishart import WishartPosterior, packed
from bayeslin._core import limits
from bayeslin._core.arrays import EPS, Floats, tall_blocks, triangular_factor
from bayeslin._core.axes import axis_names, class_scores, discriminants
from bayeslin._core.design import Design
from bayeslin._core.errors import Serious, listing, rounded
from bayeslin._core.parameters import Discriminants
from bayeslin._likelihoods.base import Agreement, Likelihood
from bayeslin._likelihoods.classes import by_class, may_be_codes
from bayeslin._priors.precision import PRECISION_PRIORS
from bayeslin._solvers import eigenproblem
from bayeslin._solvers.solution import Solution

if TYPE_CHECKING:
    import pandas as pd
    import pymc as pm

    from bayeslin._bayes.log_density import LogDensity


class Discriminant(Likelihood[Discriminants]):
    noun = "LDA"
    parameters = Discriminants
    priors = PRECISION_PRIORS
    has_classes = True
    no_offset = "LDA has no linear predictor to add it to. Use logistic regression."
    figures = ("projection", "calibration")
    script = "discriminant"

    @staticmethod
    def distribution(name: str, mean: Any, precision: Any, /, **options: Any) -> Any:
        import pymc as pm
        import pytensor.tensor as pt

        # As `tau=precision`, whose general inverse loses twice as many digits.
        root = pt.linalg.solve_triangular(
            pt.linalg.cholesky(precision), pt.eye(precision.shape[0]), lower=True
        )
        return pm.MvNormal(name, mean, cov=root.T @ root, **options)

    @staticmethod
    def suits(values: Floats, counts: Any, is_text: bool) -> bool:
        return is_text or len(values) == 2 or may_be_codes(values, counts)

    def check_response(self) -> None:
        terms = len(self.problem.terms)
        limits.check(terms, limits.LDA_TERMS, "terms for LDA", "Use fewer columns.")

    @property
    def axes(self) -> int:
        return min(len(self.problem.classes) - 1, self.problem.width)

    @property
    def shares(self) -> Floats:
        return self.problem.counts / self.problem.count

    # The point estimate.

    def solutions(self, lams: Sequence[float]) -> Iterator[Solution[Discriminants]]:
        return eigenproblem.solutions(self.problem, [self.at(lam).prior for lam in lams])

    def unbiased(self, estimate: Discriminants) -> Discriminants:
        """A point estimate predicts with the covariance (S_w + lam I) / (n - K)."""
        correction = 1 - len(self.problem.classes) / self.problem.count
        return replace(estimate, precision=correction * estimate.precision)

    def _scores(self, X: Floats, values: Discriminants) -> Floats:
        return class_scores(X, values.class_mean, values.precision, self.shares)

    def held_out_losses(self, estimate: Discriminants, design: Design, y: Floats) -> Floats:
        log_chances = log_softmax(self._scores(design.X, self.unbiased(estimate)), axis=1)
        return np.asarray(-log_chances[np.arange(len(y)), y.astype(int)])

    # The Bayesian route.

    @cached_property
    def _summary(self) -> tuple[Floats, Floats]:
        """Of the scaled columns: the class means, and a factor of the scatter within classes."""
        problem, scaled, way_out = self.problem, self.scaling, "Use fewer columns, or only fit."
        limits.check(
            problem.width, limits.LDA_POSTERIOR_TERMS, "terms for LDA's posterior", way_out
        )
        X, labels, members = problem.X, problem.labels, np.eye(len(problem.classes))
        slices = list(tall_blocks(*X.shape))
        totals = sum(problem.weighted(members[labels[b]], b).T @ scaled(X[b]) for b in slices)
        means = totals / problem.counts[:, None]
        misses = (problem.weighted(scaled(X[b]) - means[labels[b]], b, 0.5) for b in slices)
        return means, triangular_factor(misses)

    @property
    def posterior(self) -> WishartPosterior:
        return WishartPosterior(self.problem, self.prior, self.scaling, *self._summary)

    def model(self) -> "pm.Model":
        from bayeslin._bayes.model import class_model

        # A flat prior has no scale, and uses this one only to start a sampler.
        scale = self.scaling.column_scale if self.prior.has_square else self.scaling.spread
        return class_model(self.problem, self.distribution, self.prior, scale)

    def free_values(self, values: Discriminants) -> Point:
        return {"class_mean": values.class_mean, "precision": values.precision}

    def from_free_values(self, free: Point) -> Discriminants:
        root = np.linalg.cholesky(free["precision"])
        return discriminants(free["class_mean"], root, self.problem.counts)

    def point(self, values: Discriminants) -> Point:
        root = np.linalg.cholesky(values.precision)
        return {"class_mean": values.class_mean, "precision": packed(root)}

    def mode(self) -> Mode[Discriminants]:
        from bayeslin._bayes.wishart_mode import search

        return search(self.posterior, self.distribution)

    def gaps_to_mode(
        self,
        density: "LogDensity",
        estimate: Discriminants,
        mode: Mode[Discriminants],
        prior_weights: Sequence[int],
    ) -> Iterator[float]:
        """With P = L L' and G the gradient in P, the mode is  L (I - 2 L'GL / n)^-1 L'."""
        problem, point, identity = self.problem, self.point(estimate), np.eye(self.problem.width)
        likelihood, prior = density.likelihood_gradient(point), density.prior_gradient(point)
        root, in_root = np.linalg.cholesky(estimate.precision), np.zeros_like(identity)
        for weight in prior_weights:
            gradient = {name: likelihood[name] + weight * prior[name] for name in point}
            in_root[np.tril_indices(problem.width)] = gradient["precision"]
            np.fill_diagonal(in_root, np.diag(in_root) / np.diag(root))  # PyMC holds its log.
            # The gradient in L is the lower triangle of 2 G L, which fixes all of 2 L'GL.
            whitened = np.tril(root.T @ in_root) / problem.count
            scatter = identity - whitened - np.tril(whitened, -1).T
            shift = np.linalg.solve(root.T, np.linalg.solve(root, gradient["class_mean"].T)).T
            implied = discriminants(
                estimate.class_mean + shift / problem.counts[:, None],
                np.linalg.solve(np.linalg.cholesky(scatter), root.T).T,
                problem.counts,
            )
            yield self.agreement(estimate, implied, ()).gap

    def model_rounding(self, mode: Mode[Discriminants]) -> tuple[float, float]:
        """The model inverts the precision matrix, and its gradient inverts that again."""
        condition = self.problem.count * np.sum(self.posterior.inverse_factor**2)
        return float(
            mode.attainable * condition
        ), mode.attainable * self.problem.count * self.problem.width

    def check_sampling(self, estimate: Discriminants, sampling: Sampling) -> None:
        sampling.check_size(self.problem.width**2 + 2 * self.posterior.means.size)

    def nuts(self, estimate: Discriminants, sampling: Sampling) -> Draws[Discriminants]:
        return self.posterior.nuts(sampling)

    @property
    def has_direct(self) -> bool:
        return True

    @property
    def slows_nuts(self) -> str:
        size = self.problem.width * (self.problem.width + 1) // 2
        return f"the precision matrix has {size:,} free entries" * (size > 200)

    def direct(self, estimate: Discriminants, sampling: Sampling) -> Draws[Discriminants]:
        return self.posterior.direct(sampling)

    def oriented(self, chains: Discriminants, estimate: Discriminants) -> Discriminants:
        metric = self.posterior.factor * self.scaling.spread
        overlap = np.sum(chains.scalings * (metric.T @ metric @ estimate.scalings), axis=-2)
        return replace(
            chains, scalings=chains.scalings * np.where(overlap < 0, -1, 1)[..., None, :]
        )

    def exact_quantiles(self, chains: Discriminants) -> Floats:
        return self.posterior.exact_quantiles(chains)

    # The comparison.

    def agreement(
        self, estimate: Discriminants, other: Discriminants, tied: Sequence[str]
    ) -> Agreement:
        """The largest gap in the axes, the class means and the precision."""
        spread, noise = self.scaling.spread[:, None], self.scaling.noise.max()
        ours, theirs = estimate.scalings * spread, other.scalings * spread
        roots, notes, compared = np.sqrt(estimate.eigenvalues), [], self.axes
        # Below this, an axis comes from the rounding of the class means.
        floor = 1e-7 * roots[0] + 1e4 * EPS * noise * np.abs(ours).max()
        apart = np.flatnonzero(-np.diff(roots) > 1e-6 * roots[0]) + 1
        for group in np.split(np.arange(self.axes), apart):
            if roots[group[0]] <= floor:
                compared = group[0]
                notes.append(
                    f"The class means do not differ along axis {compared + 1} or later ones, so "
                    "their directions are arbitrary and are not compared."
                )
                break
            # Axes with equal eigenvalues can turn within their subspace, so the other's are turned.
            left, _, right = np.linalg.svd(theirs[:, group].T @ ours[:, group])
            theirs[:, group] = theirs[:, group] @ left @ right
            if len(group) > 1:
                notes.append(
                    f"Axes {listing(group + 1)} separate the classes equally well, so only the "
                    "subspace that they span is identified and compared."
                )
        differences = (theirs - ours) / np.abs(ours).max(axis=0)
        differences[:, compared:] = 0
        size = np.sqrt(np.diag(estimate.precision))
        in_precision = (other.precision - estimate.precision) / np.outer(size, size)
        in_means = (other.class_mean - estimate.class_mean) / spread.T
        gap = np.max([np.abs(part).max() for part in (differences, in_precision, in_means)])
        column = self._by_axis(theirs / spread)
        return Agreement(float(gap), column, self._by_axis(differences), tuple(notes))

    def _by_axis(self, scalings: Floats) -> Floats:
        by_axis = self.problem.widen(scalings.mT)
        return by_axis.reshape(*by_axis.shape[:-2], -1)

    def labels(self) -> "pd.DataFrame":
        import pandas as pd

        terms = self.problem.terms
        index = pd.Index(terms * self.axes, name="term")
        return pd.DataFrame({"axis": np.repeat(axis_names(self.axes), len(terms))}, index=index)

    def penalty_at(self, estimate: Discriminants) -> "pd.DataFrame":
        """l2 is what the shrinkage adds to the diagonal of the scatter within the classes."""
        import pandas as pd

        l2 = self.problem.widen(self.prior.strengths(self.problem.columns.column_scale)[1])
        index = pd.Index(self.problem.terms, name="term")
        return pd.DataFrame({"l1": 0.0, "l2": l2, "centre": 0.0}, index)

    def row_names(self) -> "pd.Index":
        labels = self.labels()
        if self.axes == 1:
            return labels.index
        return (labels["axis"].to_numpy() + ": " + labels.index).rename("term")

    def column(self, values: Discriminants) -> Floats:
        return self._by_axis(values.scalings)

    def foreign_column(
        self, coef: Floats, intercept: float, estimate: Discriminants
    ) -> Floats | None:
        """Libraries differ in the length and sign of an axis."""
        spread, ours = self.scaling.spread[:, None], estimate.scalings
        theirs = coef[self.problem.kept, : self.axes]
        if theirs.shape != ours.shape:
            return None
        overlap = np.sum(ours * theirs * spread**2, axis=0)
        return self._by_axis(theirs * overlap / np.sum((theirs * spread) ** 2, axis=0))

    def spreads(self) -> Floats:
        return np.tile(self.problem.widen(self.scaling.spread), self.axes)

    def caveats(self, estimate: Discriminants, draws: Discriminants, prob: float) -> list[str]:
        problem = self.problem
        notes: list[str] = []
        if 1 - (coverage := self.coverage(prob)) > 1.5 * (1 - prob):
            share = f"about {coverage:.0%} of the {prob * 100:g}% intervals to cover the true axis"
            reading = f"are too narrow: expect {share}"
            if self.prior.has_square:
                reading = (
                    f"can be too narrow: without shrinkage, expect {share}. Shrinkage raises that "
                    "only where its bias is small"
                )
            message = Serious(
                f"With {problem.width} columns and only {problem.count:.0f} rows, the intervals "
                f"{reading}. Use fewer columns or more rows, or logistic regression."
            )
            notes.append(message)
        gaps = -np.diff(draws.eigenvalues, axis=1)
        if (close := np.flatnonzero(-np.diff(estimate.eigenvalues) < 2 * gaps.std(axis=0))).size:
            notes.append(
                f"Axes {close[0] + 1} and {close[0] + 2} are about equally strong and mix from "
                "draw to draw. Read the plane that they span, not each axis alone."
            )
        return notes

    def coverage(self, prob: float) -> float:
        """About how often an axis's intervals hold the truth, by `benchmarks/coverage.py`.

        With m = n - K, the estimate has about (m + p + 1) / (m - p) times the posterior's variance.
        """
        width, freedom = self.problem.width, self.problem.count - len(self.problem.classes)
        ratio = (freedom + width + 1) / max(freedom - width, 1)
        return float(2 * ndtr(ndtri((1 + prob) / 2) / np.sqrt(ratio)) - 1)

    # Rows, seen and unseen.

    @property
    def cells_per_row(self) -> int:
        return max(self.problem.width, len(self.problem.classes))

    @property
    def observed(self) -> tuple[str, tuple[str, ...], Floats]:
        return "x", ("row", "term"), self.problem.X

    def predict(
        self, design: Design, estimate: Discriminants, draws: Discriminants, prob: float, seed: int
    ) -> Mapping[str, Any]:
        drawn = np.swapaxes(softmax(self._scores(design.X, draws), axis=-1), 0, 1)
        point = softmax(self._scores(design.X, self.unbiased(estimate)), axis=1)
        return by_class(self.problem.classes, point, drawn, prob)

    def log_likelihood(self, draws: Discriminants) -> Callable[[Any], Floats]:
        log_det = np.linalg.slogdet(draws.precision)[1] - self.problem.width * np.log(2 * np.pi)

        def of_rows(rows: Any) -> Floats:
            misses = self.problem.X[rows] - draws.class_mean[:, self.problem.labels[rows]]
            distances = np.einsum("sij,sij->is", misses @ draws.precision, misses)
            return np.asarray((log_det - distances) / 2)

        return of_rows

    def log_score(self, rows: Any, draws: Discriminants) -> Floats:
        return self.log_predictive(self.problem.design[rows], self.problem.y[rows], draws)

    def log_predictive(self, design: Design, y: Floats, draws: Discriminants) -> Floats:
        log_chances = log_softmax(self._scores(design.X, draws), axis=-1)
        return np.asarray(log_chances[:, np.arange(len(y)), y.astype(int)].T)

    def _chances(self, X: Floats, values: Discriminants) -> Floats:
        scores = self._scores(X, values)
        if len(self.problem.classes) == 2:
            return np.asarray(expit(scores[..., 1] - scores[..., 0]))
        return np.asarray(softmax(scores, axis=-1))

    def expected(self, design: Design, draws: Discriminants) -> Floats:
        return np.swapaxes(self._chances(design.X, draws), 0, 1)

    def fitted(self, design: Design, estimate: Discriminants) -> Floats:
        return self._chances(design.X, self.unbiased(estimate))

    def log_prior(self, draws: Discriminants) -> Point:
        precision = self.prior.log_density(draws.precision, 1, self.scaling.column_scale)
        return {"class_mean": np.zeros_like(draws.class_mean), "precision": precision}

    def replicate(self, rows: Any, draws: Discriminants, rng: np.random.Generator) -> Floats:
        expected = draws.class_mean[:, self.problem.labels[rows]]
        covariance_root = np.linalg.inv(np.linalg.cholesky(draws.precision))
        return np.asarray(expected + rng.standard_normal(expected.shape) @ covariance_root)

    # Words for a report.

    def formulas(self) -> tuple[str, str]:
        scatter = f"(S_w{self.prior.penalty_latex})" if self.prior.has_square else "S_w"
        likelihood = r"x_i \mid y_i = k \sim \mathrm{Normal}(\mu_k, P^{-1})"
        return rf"\frac{{v^T {scatter} v}}{{v^T S_b v}}", likelihood

    def change_words(
        self, response: str, middle: float, lower: float, upper: float
    ) -> tuple[str, str]:
        low, high = (lower, upper) if middle > 0 else (-upper, -lower)
        way = f"towards '{self.problem.classes[-1 if middle > 0 else 0]}'"
        change = f"moves a row {way} on Fisher's axis by {rounded(abs(middle), 2)} within-class sds"
        return change, f"{rounded(low, 2)} to {rounded(high, 2)}"

    def remarks(self) -> list[str]:
        weights = [] if self.problem.weights is None else ["Each row counts by its weight."]
        return [
            *weights,
            "The scatter is S_w within the classes and S_b between them, and P is the precision "
            "matrix that they share. The class means have flat priors.",
        ]
