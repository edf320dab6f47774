# Publishes the type of resource-type.yaml, and activates it as another account would.
# AWS cannot take back a publisher or a published version.
apiVersion: aws.konfig.io/v1alpha1
kind: CloudFormationPublisher
metadata:
  name: acme
spec:
  acceptTermsAndConditions: true
---
apiVersion: aws.konfig.io/v1alpha1
kind: CloudFormationPublicTypeVersion
metadata:
  name: widget
  annotations:
    aws.konfig.io/depends-on: CloudFormationPublisher/acme, CloudFormationResourceDefaultVersion/widget
spec:
  type: RESOURCE
  typeName: Acme::Shop::Widget
  publicVersionNumber: 1.0.0
---
apiVersion: aws.konfig.io/v1alpha1
kind: CloudFormationTypeActivation
metadata:
  name: widget
spec:
  publicTypeArn: ${{ CloudFormationPublicTypeVersion/widget.status.publicTypeArn }}
  typeNameAlias: Acme::Public::Widget
  autoUpdate: false
