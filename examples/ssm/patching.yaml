# Scans development now, and patches production on Sundays.
apiVersion: aws.konfig.io/v1alpha1
kind: SSMAssociation
metadata:
  name: scan-development
spec:
  name: AWS-RunPatchBaseline
  associationName: scan-development
  targets:
    - {key: "tag:Environment", values: [Development]}
  parameters:
    Operation: Scan
  waitForSuccessTimeoutSeconds: 900
---
apiVersion: aws.konfig.io/v1alpha1
kind: SSMAssociation
metadata:
  name: patch-production
  annotations:
    aws.konfig.io/approval: destructive
    aws.konfig.io/depends-on: SSMAssociation/scan-development
spec:
  name: AWS-RunPatchBaseline
  associationName: patch-production
  targets:
    - {key: "tag:Environment", values: [Production]}
  parameters:
    Operation: Install
  scheduleExpression: cron(0 2 ? * SUN *)
  applyOnlyAtCronInterval: true
  maxConcurrency: 10%
  maxErrors: 1
  complianceSeverity: HIGH
  syncCompliance: AUTO
  outputLocation:
    s3BucketName: acme-patch-logs
    s3KeyPrefix: production
    s3Region: us-east-1
  tags:
    team: platform
