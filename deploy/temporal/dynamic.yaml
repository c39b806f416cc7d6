# The embedded server's tuning. Each task queue has one worker, so more partitions would only delay its tasks.
history.transferProcessorMaxPollRPS:
  - value: 2000
matching.numTaskqueueReadPartitions:
  - value: 1
matching.numTaskqueueWritePartitions:
  - value: 1
system.enableActivityEagerExecution:
  - value: true
