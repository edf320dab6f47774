apiVersion: aws.konfig.io/v1alpha1
kind: SSMParameter
metadata:
  name: greeting
spec:
  parameterName: /fleet/greeting
  type: String
  value: hello
---
apiVersion: aws.konfig.io/v1alpha1
kind: SSMDocument
metadata:
  name: motd
spec:
  name: set-motd
  documentType: Command
  documentFormat: YAML
  content: |
    schemaVersion: "2.2"
    parameters:
      Message: {type: String}
    mainSteps:
      - name: write
        action: aws:runShellScript
        inputs:
          runCommand: ["echo '{{ Message }}' > /etc/motd"]
---
# One instance, by its id.
apiVersion: aws.konfig.io/v1alpha1
kind: SSMAssociation
metadata:
  name: motd
spec:
  documentRef: {name: motd}
  targets:
    - {key: InstanceIds, values: [i-0000000000000000a]}
  parameters:
    Message: ${{ SSMParameter/greeting.spec.value }}
---
# Every managed instance.
apiVersion: aws.konfig.io/v1alpha1
kind: SSMAssociation
metadata:
  name: cloudwatch-agent
spec:
  name: AmazonCloudWatch-ManageAgent
  targets:
    - {key: InstanceIds, values: ["*"]}
  parameters:
    action: [status]
