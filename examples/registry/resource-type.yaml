# A private resource type, its default version, and a resource of that type.
# The bucket sample-packages exists only in the sandbox; `cfn submit --dry-run` builds a real package.
apiVersion: aws.konfig.io/v1alpha1
kind: CloudFormationResourceVersion
metadata:
  name: widget
spec:
  typeName: Acme::Shop::Widget
  schemaHandlerPackage: s3://sample-packages/widget-1.zip
---
apiVersion: aws.konfig.io/v1alpha1
kind: CloudFormationResourceDefaultVersion
metadata:
  name: widget
spec:
  typeVersionArn: ${{ CloudFormationResourceVersion/widget.status.arn }}
---
apiVersion: aws.konfig.io/v1alpha1
kind: CloudControlResource
metadata:
  name: first-widget
  annotations:
    # So that it is deleted while its type still exists.
    aws.konfig.io/depends-on: CloudFormationResourceDefaultVersion/widget
spec:
  typeName: Acme::Shop::Widget
  desiredState:
    Name: first
    Size: 1
