import json
import unittest
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from unittest.mock import Mock

from stile_policy import Pending, PodSetUpdate, Policy, Ready, Refusal, Rejected, Retry, WorkloadReview


@dataclass
class NoSettings:
    pass


def review_of(**fields):
    return WorkloadReview(Mock(json=lambda pointer: json.dumps(fields.get(pointer[1:]))))


class CheckTest(unittest.TestCase):
    def test_a_check_alone_is_a_policy(self):
        policy = Policy(name="a", version="1", settings=NoSettings, check=lambda settings, review: Ready())
        self.assertEqual(policy.describe()["hooks"], ["check"])

    def test_pod_sets_have_their_template_and_refusals(self):
        refusal = {"policy": "baseline", "rule": "privileged", "path": None, "message": "no"}
        template = {"spec": {"containers": [{"name": "app"}]}}
        pod_sets = [{"name": "a", "count": 2, "template": template, "refusals": [refusal]}, {"name": "b", "count": 1}]
        first, second = review_of(podSets=pod_sets).pod_sets
        self.assertEqual((first.name, first.count, first.refusals), ("a", 2, [Refusal(**refusal)]))
        self.assertEqual(first.pod.containers()[0].path, "/podSets/0/template/spec/containers/0")
        self.assertEqual(second.refusals, [])

    def test_the_circumstances_have_their_own_types(self):
        review = review_of(now="2030-01-31T12:00:00Z", attempt=2, state="ready", admitted=False, flavors={"spot": {}})
        self.assertEqual(review.now, datetime(2030, 1, 31, 12, tzinfo=timezone.utc))
        self.assertEqual((review.attempt, review.is_ready, review.is_admitted), (2, True, False))
        self.assertEqual((list(review.flavors), review.objects, review.cluster_queue.is_set()), (["spot"], [], False))

    def test_no_objects_differs_from_leaving_them(self):
        self.assertEqual(Rejected("no").to_json(), {"state": "rejected", "message": "no"})
        self.assertEqual(Pending(objects=[]).to_json(), {"state": "pending", "message": "", "objects": []})

    def test_a_delay_is_rounded_up_and_never_negative(self):
        delays = [Retry(after=timedelta(seconds=seconds)).to_json()["afterSeconds"] for seconds in (1.2, -5)]
        self.assertEqual(delays, [2, 0])

    def test_only_ready_takes_updates(self):
        updates = [PodSetUpdate("main", node_selector={"zone": "a"})]
        self.assertEqual(Ready("go", updates=updates).to_json()["podSetUpdates"][0]["nodeSelector"], {"zone": "a"})
        with self.assertRaises(TypeError):
            Pending(updates=updates)
