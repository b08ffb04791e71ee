"""From a file to the crops and measurements that members read."""
