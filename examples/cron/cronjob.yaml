# A pod's disk does not last, so BACKSTOP_DB must be a postgres:// URL here.
# kubectl keeps quotes as part of a value, so leave them out of backstop.env.
#   kubectl create secret generic backstop --from-env-file=backstop.env
#   kubectl apply -f cronjob.yaml
apiVersion: batch/v1
kind: CronJob
metadata:
  name: backstop-reconcile
spec:
  schedule: "17 * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      # A run that fails or is stopped keeps what it has done, and the next goes on from there.
      backoffLimit: 0
      activeDeadlineSeconds: 3000
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          containers:
            - name: reconcile
              image: YOUR_IMAGE # with CA certificates, and backstop on its PATH
              command:
                - backstop
                - reconcile
                - --timeout
                - 45m
                - --forward
                - rapideye=$(BACKEND_URL)/webhooks/rapideye
                - --forward
                - acrelens=$(BACKEND_URL)/webhooks/acrelens
              envFrom:
                - secretRef:
                    name: backstop
              resources:
                requests:
                  cpu: 100m
                  memory: 128Mi
              securityContext:
                runAsNonRoot: true
                runAsUser: 65532
                readOnlyRootFilesystem: true
                allowPrivilegeEscalation: false
                capabilities:
                  drop: [ALL]
