apiVersion: v1
kind: Service
metadata: {name: postgres, namespace: plant}
spec:
  selector: {app: postgres}
  ports: [{port: 5432}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: postgres, namespace: plant}
spec:
  serviceName: postgres
  selector: {matchLabels: {app: postgres}}
  template:
    metadata: {labels: {app: postgres}}
    spec:
      securityContext: {runAsUser: 999, runAsGroup: 999}
      containers:
        - name: postgres
          image: postgres:lab
          # fsync and synchronous_commit keep their defaults. The image has no LLVM, and no folder for a socket.
          command:
            - /usr/lib/postgresql/15/bin/postgres
            - -D/data/postgres
            - --listen_addresses=0.0.0.0
            - --unix_socket_directories=
            - --jit=off
          terminationMessagePolicy: FallbackToLogsOnError
          # The port is open during crash recovery too, so pg_isready decides when the Pod first is Ready.
          # It is too costly for an emulated CPU to repeat after that.
          startupProbe:
            exec: {command: [/usr/lib/postgresql/15/bin/pg_isready, --host=127.0.0.1]}
            periodSeconds: 3
            timeoutSeconds: 10
            failureThreshold: 100
          readinessProbe: {tcpSocket: {port: 5432}, periodSeconds: 3, timeoutSeconds: 5}
          volumeMounts: [{name: data, mountPath: /data}]
      volumes: [{name: data, persistentVolumeClaim: {claimName: postgres}}]
