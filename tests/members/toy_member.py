"""A whole kind of member in one file. It has no features, head or backbone."""

import numpy as np

from glaucoma_fusion.members.entry import MemberEntry
from glaucoma_fusion.members.interface import Member
from glaucoma_fusion.recipes.jobs import Fit

TOY = MemberEntry("neighbours", "toy_member:NearestNeighbours", view="disc", reads_anatomy=True)


class NearestNeighbours(Member):
    def fit(self, data, job):
        cdr = np.array([record.findings.measurements["cdr_vertical"] for record in data.pictures.records])
        self.known = {"cdr": cdr[job.rows], "labels": data.targets.labels[job.rows]}
        return Fit(self._shares(cdr[job.held_out]))

    def save(self):
        return self.known

    def load(self, tensors):
        self.known = tensors

    def predict_proba(self, cases):
        return self._shares(np.array([case.anatomy.cdr.vertical for case in cases]))

    def describe(self, data):
        return "The three nearest neighbours in CDR voted."

    def _shares(self, cdr):
        nearest = np.argsort(np.abs(cdr[:, None] - self.known["cdr"]), axis=1)[:, :3]
        return np.eye(self.context.classes)[self.known["labels"][nearest]].mean(axis=1)
