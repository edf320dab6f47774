# A baseline for every account of an organization, those that join later included.
# The ids are the sandbox's. The templates are copies of those in infra/.
apiVersion: aws.konfig.io/v1alpha1
kind: CloudFormationStackSet
metadata:
  name: target-role
  annotations:
    # A change that may replace or remove something waits for `konverge approve`.
    aws.konfig.io/approval: destructive
spec:
  stackSetName: konverge-target-role
  description: The role by which konverge manages each account
  templatePath: target-role.template.yaml
  capabilities: [CAPABILITY_NAMED_IAM]
  parameters:
    HomeAccountId: ${{ aws.accountId }}
    PolicyArns: arn:aws:iam::aws:policy/ReadOnlyAccess
  permissionModel: SERVICE_MANAGED
  autoDeployment: {enabled: true, retainStacksOnAccountRemoval: false}
  operationPreferences: {failureTolerancePercentage: 10, maxConcurrentPercentage: 25}
  stackInstancesGroup:
    # A role is global, so one region is enough.
    - deploymentTargets: {organizationalUnitIds: [ou-sand-security]}
      regions: [us-east-1]
    - deploymentTargets: {organizationalUnitIds: [ou-sand-workloads]}
      regions: [us-east-1]
      parameterOverrides:
        PolicyArns: arn:aws:iam::aws:policy/PowerUserAccess
---
apiVersion: aws.konfig.io/v1alpha1
kind: CloudFormationStackSet
metadata:
  name: event-forwarder
spec:
  stackSetName: konverge-event-forwarder
  description: Sends CloudFormation's events to konverge
  templatePath: event-forwarder.template.yaml
  capabilities: [CAPABILITY_IAM]
  parameters:
    HomeAccountId: ${{ aws.accountId }}
    HomeRegion: ${{ aws.region }}
  permissionModel: SERVICE_MANAGED
  autoDeployment: {enabled: true, retainStacksOnAccountRemoval: false}
  operationPreferences: {failureTolerancePercentage: 10, maxConcurrentPercentage: 25, regionConcurrencyType: PARALLEL}
  stackInstancesGroup:
    - deploymentTargets: {organizationalUnitIds: [r-sand]}
      regions: [us-east-1, us-west-2, eu-west-1]
