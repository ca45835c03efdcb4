"""Planning samples, the engines that draw them, and the job that turns them into shards."""
