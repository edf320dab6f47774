package scenario

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"

	"konverge/internal/resource"
	"konverge/internal/sandbox"
	"konverge/internal/sandbox/cloudcontrol"
	simulated "konverge/internal/sandbox/cloudformation"
)

// telltale begins each secret, and recurs all through it, so any part that leaks is likely to hold it.
const telltale = "hunter"

// longSecret is of about 1,700 characters, as a private key is, and so longer than any text that is shown whole.
func longSecret(separator string) string {
	var text strings.Builder
	for i := 0; text.Len() < 1700; i++ {
		fmt.Fprint(&text, telltale, i, separator)
	}
	return text.String() + "."
}

var secretShapes = map[string]string{
	"short":      telltale + "22",
	"long":       longSecret("-"),
	"multi-line": longSecret("\n"),
	"escaped":    longSecret(`"\é<`),
	"JSON":       string(resource.Encode(resource.Fields{telltale: longSecret("\n")})),
}

// leakTest is a world in which one value must never be shown.
type leakTest struct {
	*World
	t *testing.T
	// value is the secret, and given is how a manifest gives it.
	value, given string
}

// A leakCase leads AWS to give the value back, and returns what is then shown. That must hold a mask.
type leakCase struct {
	// noEcho is set if the case also holds for a manifest's own value of a NoEcho parameter.
	noEcho bool
	run    func(leakTest) string
}

var leakCases = map[string]leakCase{
	"a handler quotes it": {run: func(l leakTest) string { return l.refuseParameter(l.value) }},
	"a handler quotes its start": {run: func(l leakTest) string {
		return l.refuseParameter(resource.Truncate(l.value, 100))
	}},
	"a handler quotes its request": {run: func(l leakTest) string {
		return l.refuseParameter(string(resource.Encode(resource.Fields{"Value": l.value})))
	}},
	"a call is refused": {run: func(l leakTest) string {
		l.Fault(sandbox.Fault{Operation: "CreateResource", Code: "InvalidRequestException", Status: 400, Message: "not " + l.value})
		l.declare("SSMParameter", l.parameterSpec())
		return l.Record("SSMParameter/a").State.Message
	}},
	"it drifts into another field": {run: func(l leakTest) string {
		l.declare("SSMParameter", l.parameterSpec())
		l.paste("a", "DataType")
		return l.drift("SSMParameter/a")
	}},

	"a stack fails": {noEcho: true, run: func(l leakTest) string {
		l.declare("CloudFormationStack", l.stackSpec("{Type: !Ref S, Value: v}"))
		return l.Record("CloudFormationStack/a").State.Message
	}},
	"a stack's handler quotes its start": {noEcho: true, run: func(l leakTest) string {
		l.CloudControl().Fail(cloudcontrol.Script{Operation: cloudcontrol.Create, Message: "not " + resource.Truncate(l.value, 100)})
		l.declare("CloudFormationStack", l.stackSpec(plainProperties))
		return l.Record("CloudFormationStack/a").State.Message
	}},
	"a stack's plan": {noEcho: true, run: func(l leakTest) string {
		l.declare("CloudFormationStack", l.stackSpec(plainProperties))
		return l.plan("CloudFormationStack", l.stackSpec("{Name: b, Type: String, Value: !GetAtt A.Value}"))
	}},
	"a stack's plan, inside JSON": {noEcho: true, run: func(l leakTest) string {
		l.declare("CloudFormationStack", l.stackSpec(plainProperties))
		return l.plan("CloudFormationStack", l.stackSpec("{Name: b, Type: String, Value: v, Tags: {copy: !GetAtt A.Value}}"))
	}},
	"a stack's approval": {noEcho: true, run: func(l leakTest) string {
		l.declare("CloudFormationStack", l.stackSpec(plainProperties))
		l.declare("CloudFormationStack", l.stackSpec("{Name: b, Type: String, Value: !GetAtt A.Value}"), "approval: always")
		return string(resource.Encode(l.Record("CloudFormationStack/a").Approval))
	}},
	"a stack's output": {noEcho: true, run: func(l leakTest) string {
		l.declare("CloudFormationStack", l.stackSpec(plainProperties))
		return string(resource.Encode(l.Record("CloudFormationStack/a").Status.Fields))
	}},
	"a stack's drift": {noEcho: true, run: func(l leakTest) string {
		l.declare("CloudFormationStack", l.stackSpec(plainProperties))
		l.paste("b", "Value")
		return l.drift("CloudFormationStack/a")
	}},

	"an instance fails": {noEcho: true, run: func(l leakTest) string {
		l.EditOrganization(func(o *simulated.Organization) { o.Failing["111111111111"] = "not " + resource.Truncate(l.value, 500) })
		l.declare("CloudFormationStackSet", l.setSpec("{}"))
		r := l.Record("CloudFormationStackSet/a")
		return r.State.Message + string(resource.Encode(r.Status.Fields))
	}},
	"a set's overrides": {noEcho: true, run: func(l leakTest) string {
		l.declare("CloudFormationStackSet", l.setSpec("{}"))
		return l.plan("CloudFormationStackSet", l.setSpec("{S: "+l.given+"}"))
	}},
	"a set's plan": {run: func(l leakTest) string {
		l.declare("CloudFormationStackSet", l.setSpec("{}"))
		l.describeSet()
		return l.plan("CloudFormationStackSet", strings.Replace(l.setSpec("{}"), "description: d", "description: e", 1))
	}},
	"a set's drift": {run: func(l leakTest) string {
		l.declare("CloudFormationStackSet", l.setSpec("{}"))
		l.describeSet()
		return l.drift("CloudFormationStackSet/a")
	}},
}

func TestNoPartOfASecretIsStoredOrShown(t *testing.T) {
	t.Parallel()
	for name, c := range leakCases {
		for shape, value := range secretShapes {
			t.Run(name+"/"+shape, func(t *testing.T) {
				t.Parallel()
				l := leakTest{NewWorld(t, sandbox.Options{}), t, value, `"${{ secret:s }}"`}
				_, err := secretsmanager.NewFromConfig(l.AWS()).CreateSecret(ctx, &secretsmanager.CreateSecretInput{Name: new("s"), SecretString: &value})
				l.Must(err)
				l.expectMasked(c.run(l))
				for line := range strings.Lines(l.Everything()) {
					// CloudFormation's own events are on the bus too, and quote what they like.
					if !strings.Contains(line, `"source":"aws.cloudformation"`) {
						l.expectNoLeak(line)
					}
				}
			})
		}
	}
}

// The manifest holds the value, so it is stored. Only what konverge says of AWS is judged.
func TestNoPartOfANoEchoValueIsShown(t *testing.T) {
	t.Parallel()
	for name, c := range leakCases {
		if !c.noEcho {
			continue
		}
		for shape, value := range secretShapes {
			t.Run(name+"/"+shape, func(t *testing.T) {
				t.Parallel()
				l := leakTest{NewWorld(t, sandbox.Options{}), t, value, string(resource.Encode(value))}
				l.expectMasked(c.run(l))
				l.expectNoLeak(l.Logs())
			})
		}
	}
}

func (l leakTest) expectMasked(shown string) {
	l.expectNoLeak(shown)
	if !strings.Contains(shown, resource.Mask) {
		l.t.Fatalf("the value was never given back: %s", shown)
	}
}

func (l leakTest) expectNoLeak(text string) {
	if at := strings.Index(text, telltale); at >= 0 {
		l.t.Fatalf("it has leaked: …%s", resource.Truncate(text[max(at-200, 0):], 400))
	}
}

func (l leakTest) declare(kind, spec string, annotations ...string) {
	l.Upload("a.yaml", Manifest(kind, "a", spec, append(annotations, "drift-policy: report", "drift-interval: 1m")...))
	l.Advance(20 * time.Second)
}

func (l leakTest) plan(kind, spec string) string {
	dir := l.t.TempDir()
	l.Must(os.WriteFile(filepath.Join(dir, "a.yaml"), []byte(Manifest(kind, "a", spec)), 0o644))
	output, _ := l.Konverge(dir, "plan", "a.yaml", "-o", "json")
	return output
}

func (l leakTest) drift(name string) string {
	l.Advance(4 * time.Minute)
	r := l.Record(name)
	return string(resource.Encode(r.Drift)) + string(resource.Encode(r.Conditions()))
}

func (l leakTest) parameterSpec() string {
	return "{parameterName: a, type: String, dataType: text, value: " + l.given + "}"
}

func (l leakTest) refuseParameter(quoted string) string {
	l.CloudControl().Fail(cloudcontrol.Script{Operation: cloudcontrol.Create, Code: "InvalidRequest", Message: "not " + quoted})
	l.declare("SSMParameter", l.parameterSpec())
	return l.Record("SSMParameter/a").State.Message
}

// paste puts the value, by hand, where no manifest has it.
func (l leakTest) paste(parameter, property string) {
	l.Must(l.CloudControl().Edit(cloudcontrol.Home("AWS::SSM::Parameter"), parameter, func(model cloudcontrol.Model) { model[property] = "see " + l.value }))
}

const plainProperties = "{Name: b, Type: String, Value: v}"

// stackSpec gives the value to the resource A. The properties are those of another, which comes after it.
func (l leakTest) stackSpec(properties string) string {
	template := `
Parameters: {S: {Type: String, NoEcho: true}}
Resources:
  A: {Type: AWS::SSM::Parameter, Properties: {Name: a, Type: String, Value: !Ref S}}
  B: {Type: AWS::SSM::Parameter, DependsOn: A, Properties: ` + properties + `}
Outputs: {Copy: {Value: !GetAtt A.Value}}`
	return fmt.Sprintf("{stackName: a, parameters: {S: %s}, templateBody: %q}", l.given, template)
}

func (l leakTest) setSpec(overrides string) string {
	const template = "{Parameters: {S: {Type: String, NoEcho: true}}, Resources: {T: {Type: AWS::SNS::Topic}}}"
	return fmt.Sprintf(`{stackSetName: a, description: d, parameters: {S: %s}, templateBody: %q,
  stackInstancesGroup: [{deploymentTargets: {accounts: ["111111111111"]}, regions: [us-east-1], parameterOverrides: %s}]}`, l.given, template, overrides)
}

// describeSet puts as much of the value as fits, by hand, in the set's description.
func (l leakTest) describeSet() {
	_, err := l.CloudFormation().UpdateStackSet(ctx, &cloudformation.UpdateStackSetInput{
		StackSetName: new("a"), UsePreviousTemplate: new(true), Description: new("see " + resource.Truncate(l.value, 500)),
		Parameters: []types.Parameter{{ParameterKey: new("S"), UsePreviousValue: new(true)}},
	})
	l.Must(err)
	l.Advance(10 * time.Second)
}
