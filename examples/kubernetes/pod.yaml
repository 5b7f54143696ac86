# A pod with the chart's sidecar, for use without Helm. Redis's URL is in the Secret `orders-redis`.
# Copy it into any workload's pod template, and put your own container in place of `main`.
apiVersion: v1
kind: Pod
metadata:
  name: count
  annotations:  # Only Istio and Linkerd read these.
    sidecar.istio.io/nativeSidecar: "true"
    config.linkerd.io/proxy-enable-native-sidecar: "true"
    config.alpha.linkerd.io/proxy-enable-native-sidecar: "true"
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  terminationGracePeriodSeconds: 45
  initContainers:
    - name: runvars
      image: registry.example.com/runvars:0.1.0
      restartPolicy: Always
      args: [serve]
      env:
        - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
        - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
        - {name: RUNVARS_NAMESPACE, value: $(POD_NAMESPACE)}
        - {name: RUNVARS_LISTEN, value: "127.0.0.1:7411"}
        - {name: RUNVARS_ADMIN_LISTEN, value: "[$(POD_IP)]:7412"}
        - {name: RUNVARS_REDIS_URL, valueFrom: {secretKeyRef: {name: orders-redis, key: url}}}
      ports: [{name: runvars-admin, containerPort: 7412}]
      startupProbe: {httpGet: {path: /readyz, port: 7412}, periodSeconds: 1, timeoutSeconds: 3, failureThreshold: 300}
      readinessProbe: {httpGet: {path: /readyz, port: 7412}, timeoutSeconds: 5}
      livenessProbe: {httpGet: {path: /livez, port: 7412}, timeoutSeconds: 5, failureThreshold: 6}
      terminationMessagePolicy: FallbackToLogsOnError
      resources:
        requests: {cpu: 100m, memory: 128Mi}
        limits: {memory: 960Mi}
      securityContext: &restricted
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
        seccompProfile: {type: RuntimeDefault}
  containers:
    - name: main
      image: registry.example.com/runvars:0.1.0
      command: [runvars, increment, run-1, count]
      env: [{name: RUNVARS_ADDRESS, value: "127.0.0.1:7411"}]
      securityContext: *restricted
