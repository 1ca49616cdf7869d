"""Run a command against a private two-node Ray cluster, then print where its tasks ran.

One node claims a GPU that it does not have, which is enough to see what tasks ask for.
"""

import json
import os
import subprocess
import sys

from prognograph_trainer.tuning.ray_cluster import private_environment

with private_environment():
    import ray
    from ray.cluster_utils import Cluster

    cluster = Cluster()
    try:
        memory = {"object_store_memory": 100 * 2**20}
        cluster.add_node(num_cpus=1, num_gpus=0, include_dashboard=False, **memory)
        gpu_node = cluster.add_node(num_cpus=1, num_gpus=1, **memory)
        cluster.wait_for_nodes()
        # This is how Ray starts the command of a job.
        job = os.environ | {"RAY_ADDRESS": cluster.address, "CUDA_VISIBLE_DEVICES": ""}
        subprocess.run(sys.argv[1:], env=job, check=True)

        from ray.core.generated.gcs_pb2 import TaskEvents

        ray.init(address=cluster.address, logging_level="ERROR")
        accessor = ray._private.state.state._connect_and_get_accessor()
        tasks = [
            {
                "gpus": event.task_info.required_resources.get("GPU", 0),
                "on_gpu_node": event.state_updates.node_id.hex() == gpu_node.node_id,
            }
            for event in map(TaskEvents.FromString, accessor.get_task_events())
            if event.task_info.name.endswith("run")
        ]
        sys.stdout.write(json.dumps(tasks))
    finally:
        ray.shutdown()
        cluster.shutdown()
