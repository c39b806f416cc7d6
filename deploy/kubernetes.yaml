# Workers and the MCP server, for a Temporal and a bucket that you have. README.md lists the secrets to make first.
apiVersion: v1
kind: ConfigMap
metadata:
  name: e3d-pilot
data:
  TEMPORAL_ADDRESS: temporal-frontend.temporal.svc:7233
  TEMPORAL_NAMESPACE: default
  E3D_PILOT_STORE: s3://your-bucket/e3d-pilot
  E3D_PILOT_STORE_REGION: us-east-1
  E3D_PILOT_SIGNING_KEY_FILE: /keys/signing.key
  E3D_PILOT_DAILY_USD: "25"
---
apiVersion: v1
kind: Service
metadata:
  name: e3d-worker
spec:
  clusterIP: None
  selector: { app.kubernetes.io/name: e3d-worker }
  ports:
    - { name: monitor, port: 9464 }
---
# A StatefulSet, because a worker's task queue and unfinished jobs belong to its home folder.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: e3d-worker
spec:
  serviceName: e3d-worker
  replicas: 2
  podManagementPolicy: Parallel
  selector:
    matchLabels: { app.kubernetes.io/name: e3d-worker }
  template:
    metadata:
      labels: { app.kubernetes.io/name: e3d-worker }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "9464" }
    spec:
      # A drain takes up to two minutes.
      terminationGracePeriodSeconds: 150
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: worker
          image: e3d-pilot-temporal:0.1.0
          args: [e3d-pilot, worker, --listen, "0.0.0.0:9464"]
          envFrom:
            - configMapRef: { name: e3d-pilot }
            - secretRef: { name: e3d-store, optional: true }
            - secretRef: { name: e3d-providers }
          ports:
            - { name: monitor, containerPort: 9464 }
          startupProbe:
            httpGet: { path: /healthz, port: monitor }
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: monitor }
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: monitor }
            timeoutSeconds: 5
          # Add what your agents and test suites need.
          resources:
            requests: { cpu: 250m, memory: 512Mi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: keys, mountPath: /keys, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: keys
          secret: { secretName: e3d-signing, defaultMode: 0440 }
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 20Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: e3d-mcp
spec:
  selector: { app.kubernetes.io/name: e3d-mcp }
  ports:
    - { name: http, port: 8787 }
---
# One replica: sessions, callers' budgets and their debates are in this pod.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: e3d-mcp
spec:
  serviceName: e3d-mcp
  replicas: 1
  selector:
    matchLabels: { app.kubernetes.io/name: e3d-mcp }
  template:
    metadata:
      labels: { app.kubernetes.io/name: e3d-mcp }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: mcp
          image: e3d-pilot-temporal:0.1.0
          args: [e3d-mcp, --http, --host, 0.0.0.0, --port, "8787"]
          envFrom:
            - configMapRef: { name: e3d-pilot }
            - secretRef: { name: e3d-store, optional: true }
            - secretRef: { name: e3d-mcp }
          ports:
            - { name: http, containerPort: 8787 }
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 100m, memory: 512Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: keys, mountPath: /keys, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: keys
          secret: { secretName: e3d-signing, defaultMode: 0440 }
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 2Gi }
