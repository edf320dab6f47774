# CloudControlResource takes any type, with CloudFormation's own property names.
apiVersion: aws.konfig.io/v1alpha1
kind: CloudControlResource
metadata:
  name: worker-logs
  labels: {app: worker}
spec:
  typeName: AWS::Logs::LogGroup
  desiredState:
    LogGroupName: /worker/jobs
    RetentionInDays: 30
