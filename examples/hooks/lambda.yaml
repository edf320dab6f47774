apiVersion: aws.konfig.io/v1alpha1
kind: CloudFormationLambdaHook
metadata:
  name: budget
spec:
  alias: Acme::Lambda::Budget
  lambdaFunction: arn:aws:lambda:us-east-1:123456789012:function:check-budget
  executionRole: arn:aws:iam::123456789012:role/lambda-hook
  hookStatus: ENABLED
  failureMode: WARN
  targetOperations: [STACK]
