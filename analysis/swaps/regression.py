"""Reading a factor that has no place of its own."""

import numpy as np
from sklearn.kernel_ridge import KernelRidge

from analysis.measures import pixels
from analysis.measures.pixels import Pictures
from analysis.swaps.reader import Reader, Values


class RegressionReader(Reader):
    """For what changes the whole picture, like the light on a face: kernel ridge regression."""

    def __init__(self, frames: Pictures, values: np.ndarray) -> None:
        # Within a tenth of its range, the elevation of one real face in seven is misread.
        self.tolerance, self.mean = np.ptp(values) / 6, values.mean()
        seen = self._features(frames)
        gamma = 0.5 / max(float(seen.var(0).sum()), 1e-6)
        self.ridge = KernelRidge(0.01, kernel="rbf", gamma=gamma).fit(seen, values - self.mean)

    def read(self, pictures: Pictures) -> Values:
        return self.ridge.predict(self._features(pictures)) + self.mean

    @staticmethod
    def _features(pictures: Pictures) -> np.ndarray:
        return np.sqrt(pixels.thumbnails(pictures, 24))  # The root brings out what is in shadow.
