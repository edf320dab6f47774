AWSTemplateFormatVersion: "2010-09-09"
Description: The role by which a konverge deployment manages this account

Parameters:
  HomeAccountId:
    Type: String
    AllowedPattern: "[0-9]{12}"
    Description: The account that holds the deployment.
  Deployment:
    Type: String
    Default: konverge
    AllowedPattern: "[a-z][-a-z0-9]{0,23}"
    Description: The name of the deployment's stack.
  RoleName:
    Type: String
    Default: konverge
    Description: An account has one role of a name, so deploy this template to one region.
  PolicyArns:
    Type: CommaDelimitedList
    Default: ""
    Description: Managed policies for what the role may make. Without any, it can make only StackSets and empty stacks.
  ExternalId:
    Type: String
    Default: ""
    Description: If set, an AWSProvider must give the same externalId.

Conditions:
  HasPolicies: !Not [!Equals [!Join ["", !Ref PolicyArns], ""]]
  HasExternalId: !Not [!Equals [!Ref ExternalId, ""]]

Resources:
  Role:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Ref RoleName
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: sts:AssumeRole
            Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${HomeAccountId}:root"}
            Condition:
              ArnLike:
                aws:PrincipalArn: !Sub arn:${AWS::Partition}:iam::${HomeAccountId}:role/konverge/${Deployment}/*
              StringEquals: !If [HasExternalId, {sts:ExternalId: !Ref ExternalId}, !Ref AWS::NoValue]
      ManagedPolicyArns: !If [HasPolicies, !Ref PolicyArns, !Ref AWS::NoValue]
      Policies:
        - PolicyName: konverge
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              # Cloud Control's actions have this prefix too.
              - {Effect: Allow, Action: "cloudformation:*", Resource: "*"}
              - Sid: StagedTemplates
                Effect: Allow
                Action: s3:GetObject
                Resource: !Sub arn:${AWS::Partition}:s3:::${Deployment}-state-${HomeAccountId}-*/staged/*
              - Sid: NotItself
                Effect: Deny
                NotAction: [iam:Get*, iam:List*, cloudformation:Describe*, cloudformation:Get*, cloudformation:List*]
                Resource:
                  - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/${RoleName}
                  - !Ref AWS::StackId

Outputs:
  RoleArn:
    Description: The roleArn of an AWSProvider
    Value: !GetAtt Role.Arn
