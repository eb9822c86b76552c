"""The learners that train a network. PyTorch is slow to import, so it waits until one runs."""

from edge_sa.calibration.features.learner import Learned, TrainingData, learns
from edge_sa.detectors.flow import Flow
from edge_sa.detectors.neighbour import Neighbour


@learns(Flow)
def learn_flow(training: TrainingData) -> Learned:
    from edge_sa.calibration.vision.flow import train_flow

    return train_flow(training)


@learns(Neighbour)
def learn_neighbour(training: TrainingData) -> Learned:
    from edge_sa.calibration.vision.neighbour import train_neighbour

    return train_neighbour(training)
