# Ready once proposed. `konverge approve CloudFormationChangeSet/reports` executes it.
apiVersion: aws.konfig.io/v1alpha1
kind: CloudFormationChangeSet
metadata:
  name: reports
  annotations:
    aws.konfig.io/replace-policy: allow
spec:
  stackName: reports
  changeSetName: first-topic
  changeSetType: CREATE
  templateBody: |
    Resources:
      Reports:
        Type: AWS::SNS::Topic
        Properties: {TopicName: reports}
