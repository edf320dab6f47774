# A stack whose template sits beside it, and a parameter that takes one of its outputs.
apiVersion: aws.konfig.io/v1alpha1
kind: CloudFormationStack
metadata:
  name: orders
  annotations:
    # A change that replaces or removes a resource waits for `konverge approve`.
    aws.konfig.io/approval: destructive
    aws.konfig.io/drift-policy: correct
spec:
  stackName: orders
  templatePath: orders.template.yaml
  parameters:
    VisibilityTimeout: 60
  tags:
    team: checkout
---
apiVersion: aws.konfig.io/v1alpha1
kind: SSMParameter
metadata:
  name: orders-queue-url
spec:
  parameterName: /orders/queue-url
  type: String
  value: ${{ CloudFormationStack/orders.status.outputs.QueueUrl }}
