apiVersion: aws.konfig.io/v1alpha1
kind: SQSQueue
metadata:
  name: jobs
  labels: {app: worker}
spec:
  queueName: worker-jobs
  visibilityTimeout: 60
  redrivePolicy:
    # A reference also orders the two: this queue is created second and deleted first.
    deadLetterTargetArn: ${{ SQSQueue/failed-jobs.status.arn }}
    maxReceiveCount: 5
  tags:
    team: platform
---
apiVersion: aws.konfig.io/v1alpha1
kind: SQSQueue
metadata:
  name: failed-jobs
  labels: {app: worker}
spec:
  queueName: worker-failed-jobs
  messageRetentionPeriod: 1209600
