# BuildGrid as a farm for Granary. The environment says where it listens and keeps its state.
server:
  - !channel
    address: !expand-vars $BUILDGRID_ADDRESS
    insecure-mode: true

grpc-server-options:
  # Otherwise a second server could share the port.
  grpc.so_reuseport: 0

# Each action that a client waits for holds a thread, and so does each idle job of a worker.
thread-pool-size: 2000

connections:
  - !sql-connection &sql
    connection-string: !expand-vars $BUILDGRID_DATABASE
    pool-size: 20
    max-overflow: 0
    pool-timeout: 30

storages:
  - !disk-storage &storage
    path: !expand-vars $BUILDGRID_STORAGE

caches:
  - !lru-action-cache &results
    storage: *storage
    max-cached-refs: 1000000
    # A task that was killed for its memory may well succeed next time.
    cache-failed-actions: false

schedulers:
  - !sql-scheduler &scheduler
    sql: *sql
    storage: *storage
    action-cache: *results
    property-set: !dynamic-property-set
      match-property-keys: [pool, processor]
    # A dead worker's task is queued again after this many seconds.
    bot-session-keepalive-timeout: 10
    session-expiry-timer-interval: 1
    # A worker takes its next task with the call that reports the last.
    proactive-fetch-full-queue: true
    assigners:
      # By default, idle workers get work only after 1 to 2 s, which is longer than a small build.
      - !priority-age-assigner
        count: 1
        interval: 0.2
        jitter-factor: 0

instances:
  - name: ""
    services:
      - !action-cache
        cache: *results
      - !execution
        scheduler: *scheduler
      - !cas
        storage: *storage
      - !bytestream
        storage: *storage
