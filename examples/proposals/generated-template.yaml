# `konverge template CloudFormationGeneratedTemplate/estate` prints the result.
apiVersion: aws.konfig.io/v1alpha1
kind: CloudFormationGeneratedTemplate
metadata:
  name: estate
spec:
  generatedTemplateName: estate
  templateConfiguration:
    deletionPolicy: RETAIN
    updateReplacePolicy: RETAIN
