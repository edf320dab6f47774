package cloudformation_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/aws/aws-sdk-go-v2/service/ssm"

	"konverge/internal/sandbox"
)

func (a account) create(name, body string) {
	a.t.Helper()
	a.ok(a.CreateStack(ctx, &cloudformation.CreateStackInput{StackName: &name, TemplateBody: &body}))
}

func (a account) update(name, body string) {
	a.t.Helper()
	a.ok(a.UpdateStack(ctx, &cloudformation.UpdateStackInput{StackName: &name, TemplateBody: &body}))
}

func TestAnExportInUseStays(t *testing.T) {
	a := open(t, sandbox.Options{})
	const plain = "Resources: {H: {Type: AWS::CloudFormation::WaitConditionHandle}}\n"
	const exporter = plain + "Outputs: {V: {Value: one, Export: {Name: vpc}}}"
	a.create("base", exporter)
	a.create("app", plain+"Outputs: {V: {Value: !ImportValue vpc}}")
	a.create("rival", exporter)
	a.stack("rival", types.StackStatusRollbackComplete)

	a.ok(a.DeleteStack(ctx, &cloudformation.DeleteStackInput{StackName: new("base")}))
	if why := aws.ToString(a.stack("base", types.StackStatusCreateComplete).StackStatusReason); why != "Export vpc cannot be deleted as it is in use by app" {
		t.Errorf("the reason is %q", why)
	}
	for _, body := range []string{plain, strings.Replace(exporter, "one", "two", 1)} {
		a.update("base", body)
		if outputs := a.stack("base", types.StackStatusUpdateRollbackComplete).Outputs; len(outputs) != 1 || *outputs[0].OutputValue != "one" {
			t.Errorf("the outputs became %v", outputs)
		}
	}

	a.update("app", plain)
	_, err := a.ListImports(ctx, &cloudformation.ListImportsInput{ExportName: new("vpc")})
	a.refused(err, "is not imported by any stack")
	a.update("base", plain)
	a.stack("base", types.StackStatusUpdateComplete)
}

func TestAChangeSetKeepsTheSSMValueThatItRead(t *testing.T) {
	a := open(t, sandbox.Options{})
	put := func(value string) {
		a.ok(ssm.NewFromConfig(a.AWS()).PutParameter(ctx, &ssm.PutParameterInput{Name: new("/zones"), Value: &value, Type: "StringList", Overwrite: new(true)}))
	}
	propose := &cloudformation.CreateChangeSetInput{StackName: new("app"), ChangeSetName: new("first"), ChangeSetType: types.ChangeSetTypeCreate, TemplateBody: new(`
Parameters: {Zones: {Type: "AWS::SSM::Parameter::Value<List<String>>", Default: /zones}}
Resources: {H: {Type: AWS::CloudFormation::WaitConditionHandle}}
Outputs: {Second: {Value: !Select [1, !Ref Zones]}}`)}
	_, err := a.CreateChangeSet(ctx, propose)
	a.refused(err, "Unable to fetch parameters [/zones]")

	put("a,b")
	a.ok(a.CreateChangeSet(ctx, propose))
	put("c,d")
	a.ok(a.ExecuteChangeSet(ctx, &cloudformation.ExecuteChangeSetInput{StackName: new("app"), ChangeSetName: new("first")}))
	stack := a.stack("app", types.StackStatusCreateComplete)
	if p := stack.Parameters[0]; *p.ParameterValue != "/zones" || *p.ResolvedValue != "a,b" || *stack.Outputs[0].OutputValue != "b" {
		t.Errorf("the parameter is %s, resolved as %s, and the output %s", *p.ParameterValue, *p.ResolvedValue, *stack.Outputs[0].OutputValue)
	}
	a.update("app", *propose.TemplateBody)
	if got := *a.stack("app", types.StackStatusUpdateComplete).Outputs[0].OutputValue; got != "d" {
		t.Errorf("after an update the output is %s", got)
	}
}

func TestDottedAttributes(t *testing.T) {
	a := open(t, sandbox.Options{})
	a.create("app", `
Resources:
  Cluster: {Type: AWS::RDS::DBCluster, Properties: {Engine: aurora-mysql, ManageMasterUserPassword: true}}
  Db: {Type: AWS::RDS::DBInstance, Properties: {Engine: mysql}}
Outputs:
  Address: {Value: !GetAtt Db.Endpoint.Address}
  Port: {Value: !GetAtt [Db, Endpoint.Port]}
  Reader: {Value: !Sub "${Cluster.ReadEndpoint.Address}"}
  Secret: {Value: !GetAtt Cluster.MasterUserSecret.SecretArn}`)
	for _, output := range a.stack("app", types.StackStatusCreateComplete).Outputs {
		if *output.OutputValue == "" {
			t.Errorf("%s is empty", *output.OutputKey)
		}
	}
	a.create("typo", "Resources: {Db: {Type: AWS::RDS::DBInstance}}\nOutputs: {Host: {Value: !GetAtt Db.Endpoint.Host}}")
	a.stack("typo", types.StackStatusRollbackComplete)
}

func TestAStacksSecretChangesOnlyWithItsRecipe(t *testing.T) {
	a := open(t, sandbox.Options{})
	read := func() (string, error) {
		out, err := secretsmanager.NewFromConfig(a.AWS()).GetSecretValue(ctx, &secretsmanager.GetSecretValueInput{SecretId: new("db")})
		if err != nil {
			return "", err
		}
		return *out.SecretString, nil
	}
	body := `
Resources:
  S:
    Type: AWS::SecretsManager::Secret
    Properties:
      Name: db
      Description: first
      GenerateSecretString: {SecretStringTemplate: '{"user":"app"}', GenerateStringKey: pass, PasswordLength: 20, ExcludePunctuation: true, ExcludeCharacters: "0123"}`
	a.create("app", body)
	first, err := read()
	if !regexp.MustCompile(`^{"pass":"[a-zA-Z4-9]{20}","user":"app"}$`).MatchString(first) {
		t.Fatalf("the secret is %q, %v", first, err)
	}
	a.update("app", strings.Replace(body, "first", "second", 1))
	if again, _ := read(); again != first {
		t.Error("a new description changed the value")
	}
	a.update("app", strings.Replace(body, "20", "21", 1))
	if longer, _ := read(); len(longer) != len(first)+1 {
		t.Errorf("a new recipe gave %q", longer)
	}
	a.ok(a.DeleteStack(ctx, &cloudformation.DeleteStackInput{StackName: new("app")}))
	_, err = read()
	a.refused(err, "ResourceNotFoundException")
}
