# A hook of your own: its package, its default version and its configuration.
apiVersion: aws.konfig.io/v1alpha1
kind: CloudFormationHookVersion
metadata:
  name: inspector
spec:
  typeName: Acme::Shop::Inspector
  schemaHandlerPackage: s3://sample-packages/hook-1.zip
---
apiVersion: aws.konfig.io/v1alpha1
kind: CloudFormationHookDefaultVersion
metadata:
  name: inspector
spec:
  typeVersionArn: ${{ CloudFormationHookVersion/inspector.status.arn }}
---
apiVersion: aws.konfig.io/v1alpha1
kind: CloudFormationHookTypeConfig
metadata:
  name: inspector
spec:
  typeArn: ${{ CloudFormationHookDefaultVersion/inspector.status.arn }}
  configuration:
    CloudFormationConfiguration:
      HookConfiguration:
        HookInvocationStatus: ENABLED
        FailureMode: WARN
        TargetOperations: [RESOURCE]
