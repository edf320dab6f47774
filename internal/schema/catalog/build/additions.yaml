# What cfn-lint's schemas lack, as JSON merge patches (RFC 7386) by type name.
AWS::CloudFormation::ChangeSet:
  additionalProperties: false
  properties:
    Capabilities: {type: array, items: {type: string, enum: [CAPABILITY_IAM, CAPABILITY_NAMED_IAM, CAPABILITY_AUTO_EXPAND]}}
    ChangeSetId: {type: string}
    ChangeSetName: {type: string, maxLength: 128, pattern: "^[a-zA-Z][-a-zA-Z0-9]*$"}
    ChangeSetType: {type: string, enum: [CREATE, UPDATE, IMPORT]}
    CreationTime: {type: string, format: date-time}
    DeploymentMode: {type: string, enum: [REVERT_DRIFT]}
    Description: {type: string, minLength: 1, maxLength: 1024}
    ImportExistingResources: {type: boolean}
    IncludeNestedStacks: {type: boolean}
    NotificationARNs: {type: array, maxItems: 5, items: {type: string}}
    OnStackFailure: {type: string, enum: [DO_NOTHING, ROLLBACK, DELETE]}
    RoleARN: {type: string, minLength: 20, maxLength: 2048}
    StackId: {type: string}
    StackName: {type: string, minLength: 1}
    Tags:
      type: array
      maxItems: 50
      items:
        type: object
        additionalProperties: false
        required: [Key, Value]
        properties:
          Key: {type: string, minLength: 1, maxLength: 128}
          Value: {type: string, minLength: 1, maxLength: 256}
    TemplateBody: {type: string, minLength: 1}
    TemplateURL: {type: string, minLength: 1, maxLength: 5120}
    UsePreviousTemplate: {type: boolean}
  required: [ChangeSetName, StackName]
  primaryIdentifier: [/properties/ChangeSetId]
  readOnlyProperties: [/properties/ChangeSetId, /properties/CreationTime, /properties/StackId]
  writeOnlyProperties: [/properties/ChangeSetType, /properties/RoleARN, /properties/TemplateBody, /properties/TemplateURL,
    /properties/UsePreviousTemplate]
  createOnlyProperties: [/properties/Capabilities, /properties/ChangeSetName, /properties/ChangeSetType,
    /properties/DeploymentMode, /properties/Description, /properties/ImportExistingResources,
    /properties/IncludeNestedStacks, /properties/NotificationARNs, /properties/OnStackFailure, /properties/RoleARN,
    /properties/StackName, /properties/Tags, /properties/TemplateBody, /properties/TemplateURL,
    /properties/UsePreviousTemplate]
  tagging: {taggable: true, tagOnCreate: true, tagUpdatable: false, cloudFormationSystemTags: true, tagProperty: /properties/Tags}

AWS::CloudFormation::GeneratedTemplate:
  additionalProperties: false
  properties:
    CreationTime: {type: string, format: date-time}
    GeneratedTemplateId: {type: string}
    GeneratedTemplateName: {type: string, minLength: 1, maxLength: 128}
    LastUpdatedTime: {type: string, format: date-time}
    Progress:
      type: object
      additionalProperties: false
      properties:
        ResourcesFailed: {type: integer}
        ResourcesPending: {type: integer}
        ResourcesProcessing: {type: integer}
        ResourcesSucceeded: {type: integer}
    Status:
      type: string
      enum: [CREATE_PENDING, UPDATE_PENDING, DELETE_PENDING, CREATE_IN_PROGRESS, UPDATE_IN_PROGRESS, DELETE_IN_PROGRESS,
        FAILED, COMPLETE]
    TemplateConfiguration:
      type: object
      additionalProperties: false
      properties:
        DeletionPolicy: {type: string, enum: [DELETE, RETAIN]}
        UpdateReplacePolicy: {type: string, enum: [DELETE, RETAIN]}
    TotalWarnings: {type: integer, minimum: 0}
  required: [GeneratedTemplateName]
  primaryIdentifier: [/properties/GeneratedTemplateId]
  readOnlyProperties: [/properties/CreationTime, /properties/GeneratedTemplateId, /properties/LastUpdatedTime,
    /properties/Progress, /properties/Status, /properties/TotalWarnings]
  tagging: {taggable: false}

AWS::CloudFormation::GuardHook:
  properties:
    Options:
      properties:
        InputParams:
          $ref: null
          oneOf:
            - {$ref: "#/definitions/S3Location"}
            - {type: array, minItems: 1, maxItems: 10, items: {$ref: "#/definitions/S3Location"}}

AWS::CloudFormation::LambdaHook:
  properties:
    AutoUpdate: {type: boolean}
    LoggingConfig:
      type: object
      additionalProperties: false
      required: [LogGroupName, LogRoleArn]
      properties:
        LogGroupName: {type: string, minLength: 1, maxLength: 512}
        LogRoleArn: {type: string, minLength: 1, maxLength: 256}
  createOnlyProperties: [/properties/Alias, /properties/AutoUpdate, /properties/LoggingConfig]
  writeOnlyProperties: [/properties/AutoUpdate, /properties/LoggingConfig]

AWS::SSM::Association:
  properties:
    AssociationDispatchAssumeRole: {type: string, minLength: 1, maxLength: 512}
    Tags:
      type: array
      insertionOrder: false
      maxItems: 1000
      items:
        type: object
        additionalProperties: false
        required: [Key, Value]
        properties:
          Key: {type: string, minLength: 1, maxLength: 128}
          Value: {type: string, maxLength: 256}
  tagging: {taggable: true, tagOnCreate: true, tagUpdatable: true, cloudFormationSystemTags: true, tagProperty: /properties/Tags}

AWS::SSM::Parameter:
  properties:
    Arn: {type: string}
  readOnlyProperties: [/properties/Arn]
