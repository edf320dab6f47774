package sandbox_test

import (
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"konverge/internal/sandbox"
)

const otherRole = "arn:aws:iam::210987654321:role/team/deployer"

func TestAssumeRole(t *testing.T) {
	s := start(t, nil)
	session := sts.NewFromConfig(must(assume(s.AWS(), otherRole)))
	equal(t, *must(session.GetCallerIdentity(ctx, nil)).Arn, "arn:aws:sts::210987654321:assumed-role/deployer/test")
	chain := func(in sts.AssumeRoleInput) error {
		in.RoleArn = new(otherRole)
		_, err := session.AssumeRole(ctx, &in)
		return err
	}
	wantCode(t, chain(sts.AssumeRoleInput{RoleSessionName: new("a/b")}), "ValidationError")
	wantCode(t, chain(sts.AssumeRoleInput{RoleSessionName: new("ab"), DurationSeconds: aws.Int32(3601)}), "ValidationError", "role chaining")
	s.SetRole(otherRole, sandbox.RoleRule{ExternalID: "sesame"})
	wantCode(t, chain(sts.AssumeRoleInput{RoleSessionName: new("ab")}), "AccessDenied")
	equal(t, chain(sts.AssumeRoleInput{RoleSessionName: new("ab"), ExternalId: new("sesame")}), nil)
	s.SetRole(otherRole, sandbox.RoleRule{Broken: true})
	wantCode(t, chain(sts.AssumeRoleInput{RoleSessionName: new("ab")}), "AccessDenied")
	s.Advance(time.Hour)
	_, err := session.GetCallerIdentity(ctx, nil)
	wantCode(t, err, "ExpiredToken")
}

func TestSecretsHaveVersions(t *testing.T) {
	s := start(t, nil)
	client, name := secretsmanager.NewFromConfig(s.AWS()), new("db/password")
	first := must(client.CreateSecret(ctx, &secretsmanager.CreateSecretInput{Name: name, SecretString: new("one")}))
	must(client.PutSecretValue(ctx, &secretsmanager.PutSecretValueInput{SecretId: first.ARN, SecretString: new("two")}))
	get := func(in secretsmanager.GetSecretValueInput) string {
		in.SecretId = name
		out, err := client.GetSecretValue(ctx, &in)
		if err != nil {
			return code(err)
		}
		return *out.SecretString
	}
	equal(t, get(secretsmanager.GetSecretValueInput{}), "two")
	equal(t, get(secretsmanager.GetSecretValueInput{VersionId: first.VersionId}), "one")
	equal(t, get(secretsmanager.GetSecretValueInput{VersionStage: new("AWSPREVIOUS")}), "one")
	_, err := secretsmanager.NewFromConfig(must(assume(s.AWS(), otherRole))).GetSecretValue(ctx, &secretsmanager.GetSecretValueInput{SecretId: first.ARN})
	wantCode(t, err, "AccessDeniedException")
	must(client.DeleteSecret(ctx, &secretsmanager.DeleteSecretInput{SecretId: name}))
	equal(t, get(secretsmanager.GetSecretValueInput{}), "InvalidRequestException")
	s.Advance(30 * 24 * time.Hour)
	equal(t, get(secretsmanager.GetSecretValueInput{}), "ResourceNotFoundException")
}

func TestParametersHaveVersions(t *testing.T) {
	client := ssm.NewFromConfig(start(t, nil).AWS())
	in := &ssm.PutParameterInput{Name: new("/db/password"), Value: new("one"), Type: "SecureString"}
	must(client.PutParameter(ctx, in))
	_, err := client.PutParameter(ctx, in)
	wantCode(t, err, "ParameterAlreadyExists")
	in.Value, in.Overwrite = new("two"), new(true)
	must(client.PutParameter(ctx, in))
	get := func(name string, decrypt bool) string {
		out, err := client.GetParameter(ctx, &ssm.GetParameterInput{Name: &name, WithDecryption: &decrypt})
		if err != nil {
			return code(err)
		}
		return *out.Parameter.Value
	}
	equal(t, []string{get("/db/password", true), get("/db/password:1", true), get("/db/password:3", true), get("/db/password", false)[:6]},
		[]string{"two", "one", "ParameterVersionNotFound", "AQICAH"})
	must(client.DeleteParameter(ctx, &ssm.DeleteParameterInput{Name: in.Name}))
	equal(t, get("/db/password", true), "ParameterNotFound")
}
