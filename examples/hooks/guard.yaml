apiVersion: aws.konfig.io/v1alpha1
kind: CloudFormationGuardHook
metadata:
  name: encrypted-buckets
spec:
  alias: Acme::Guard::EncryptedBuckets
  executionRole: arn:aws:iam::123456789012:role/guard-hook
  ruleLocation:
    uri: s3://acme-rules/buckets.guard
  hookStatus: ENABLED
  failureMode: WARN
  targetOperations: [RESOURCE, CLOUD_CONTROL]
  targetFilters:
    targetNames: ["AWS::S3::Bucket"]
    actions: [CREATE, UPDATE]
    invocationPoints: [PRE_PROVISION]
  stackFilters:
    filteringCriteria: ALL
    stackNames:
      exclude: [legacy]
    stackRoles:
      exclude: ["arn:aws:iam::123456789012:role/break-glass"]
