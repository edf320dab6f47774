apiVersion: aws.konfig.io/v1alpha1
kind: CloudFormationModuleVersion
metadata:
  name: shelf
spec:
  moduleName: Acme::Shop::Shelf::MODULE
  modulePackage: s3://sample-packages/module-1.zip
---
apiVersion: aws.konfig.io/v1alpha1
kind: CloudFormationModuleDefaultVersion
metadata:
  name: shelf
spec:
  arn: ${{ CloudFormationModuleVersion/shelf.status.arn }}
