"""Top-two Thompson sampling as a rule of one's own, beside the built-in one."""

import numpy as np

import lepsbai_fast as fast


class TopTwoThompson(fast.algorithms.Rule):
    drops_finished = True

    def pulls(self, state, rng):
        runs, inverse = np.arange(len(state)), state.design_inverse
        noise = np.linalg.cholesky(inverse) @ rng.standard_normal((*state.estimate.shape, 1))
        leader = ((state.estimate + noise[..., 0]) @ state.answers.T).argmax(axis=1)
        directions = state.answers[leader, None] - state.answers
        solved = directions @ inverse
        variances = (solved * directions).sum(axis=2)
        variances[runs, leader] = np.nan
        rival = np.nanargmin((state.means[runs, leader, None] - state.means) / np.sqrt(variances), axis=1)
        widths = ((state.arms @ inverse) * state.arms).sum(axis=2)
        return ((solved[runs, rival] @ state.arms.T) ** 2 / (1 + widths)).argmax(axis=1)


if __name__ == "__main__":
    print(fast.compare(fast.instances.sphere(4, 8), 0.1, 0.05, [TopTwoThompson(), "lin-ttts"], runs=300, seed=0))
