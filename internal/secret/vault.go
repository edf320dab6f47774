// Package secret keeps referenced secrets out of all that is stored or shown.
// A spec holds a placeholder for each; the value exists only in a Vault, for
// the length of one step.
package secret

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/aws-sdk-go-v2/service/ssm/types"

	"konverge/internal/awserr"
	"konverge/internal/manifest"
	"konverge/internal/resource"
)

// missingRecheck is the longest between looks for a secret that does not exist.
const missingRecheck = 5 * time.Minute

// Vault reads secrets with one resource's credentials.
type Vault struct {
	cfg aws.Config
	// earlier are the pins that the record already holds, by placeholder id.
	earlier map[string]resource.SecretPin
	// resolved are the pins of the spec in hand.
	resolved map[string]resource.SecretPin
	values   map[string]string
	// lost says why earlier pins can no longer be read.
	lost map[string]error
}

// NewVault returns a vault that can also read the pins of earlier steps.
func NewVault(cfg aws.Config, earlier ...map[string]resource.SecretPin) *Vault {
	v := &Vault{cfg, map[string]resource.SecretPin{}, map[string]resource.SecretPin{}, map[string]string{}, map[string]error{}}
	for _, pins := range earlier {
		maps.Copy(v.earlier, pins)
	}
	return v
}

// Empty reports whether the vault knows of no secret, as a nil one does not.
func (v *Vault) Empty() bool { return v == nil || len(v.earlier)+len(v.resolved) == 0 }

// Pins are the secrets that Resolve has met.
func (v *Vault) Pins() map[string]resource.SecretPin { return maps.Clone(v.resolved) }

// Resolve gives a placeholder for a secret's current value, which changes only
// when the value does. A parameter that is no SecureString gives its value.
func (v *Vault) Resolve(ctx context.Context, ref manifest.Reference) (string, error) {
	if Holds(ref.Name) {
		return "", resource.Block(resource.InvalidSpec, "%s: a secret cannot give the name of another", ref.Text)
	}
	pin := resource.SecretPin{Parameter: ref.Source == manifest.FromParameter, Name: ref.Name, JSONKey: ref.JSONKey}
	if id, ok := find(v.resolved, pin); ok {
		return placeholder(id), nil
	}
	got, err := v.fetch(ctx, pin)
	if errors.Is(err, errMissing) {
		return "", resource.Block(resource.ReferenceNotReady, "%s: %v", ref.Text, err).Within(missingRecheck)
	}
	if err != nil || !got.secret {
		return got.value, err
	}
	pin.Version = got.version
	id := resource.Digest([]string{resource.Digest(pin), got.stamp})[:idLength]
	// A new version with the old value, as when another key of it was rotated, is no change.
	if old, ok := find(v.earlier, pin); ok && v.earlier[old].Version != pin.Version {
		was, err := v.value(ctx, old)
		if err != nil && !lost(err) {
			return "", err
		}
		if err == nil && was == got.value {
			id = old
		}
	} else if ok && v.earlier[old].Stamp == got.stamp {
		id = old
	}
	pin.Stamp = got.stamp
	v.resolved[id], v.values[id] = pin, got.value
	return placeholder(id), nil
}

// find looks for a pin of the same secret and key, at any version.
func find(pins map[string]resource.SecretPin, like resource.SecretPin) (string, bool) {
	for _, id := range slices.Sorted(maps.Keys(pins)) {
		if pin := pins[id]; pin.Parameter == like.Parameter && pin.Name == like.Name && pin.JSONKey == like.JSONKey {
			return id, true
		}
	}
	return "", false
}

var errMissing = errors.New("it does not exist")

// lost reports whether a secret is gone or forbidden, and not just out of reach for now.
func lost(err error) bool {
	return errors.Is(err, errMissing) || awserr.Refused(err) && awserr.Classify(err).Retry != resource.RetrySoon
}

// value reads the value behind a placeholder's id.
func (v *Vault) value(ctx context.Context, id string) (string, error) {
	if value, ok := v.values[id]; ok {
		return value, nil
	}
	pin, ok := v.earlier[id]
	if !ok {
		return "", errMissing
	}
	if err := v.lost[id]; err != nil {
		return "", err
	}
	got, err := v.fetch(ctx, pin)
	if err == nil && got.stamp != pin.Stamp {
		err = errMissing
	}
	if lost(err) {
		v.lost[id] = err
	}
	if err != nil {
		return "", err
	}
	v.values[id] = got.value
	return got.value, nil
}

type fetched struct {
	value, version, stamp string
	secret                bool
}

func (v *Vault) fetch(ctx context.Context, pin resource.SecretPin) (fetched, error) {
	read := v.fetchSecret
	if pin.Parameter {
		read = v.fetchParameter
	}
	got, err := read(ctx, pin)
	// InvalidRequest is Secrets Manager's word for a secret that is scheduled for deletion.
	if awserr.Is(err, "ResourceNotFoundException", "InvalidRequestException", "ParameterNotFound", "ParameterVersionNotFound") {
		return fetched{}, errMissing
	}
	if err != nil {
		return fetched{}, fmt.Errorf("read secret %s: %w", pin.Name, err)
	}
	if pin.JSONKey == "" {
		return got, nil
	}
	// A decoder's error could quote the secret, so it is not passed on.
	fields, _ := resource.Decode[resource.Fields]([]byte(got.value))
	field := fields[pin.JSONKey]
	if field == nil {
		return fetched{}, fmt.Errorf("the secret is no JSON object with the key %q, so %w", pin.JSONKey, errMissing)
	}
	var scalar bool
	if got.value, scalar = manifest.Text(field); !scalar {
		got.value = string(resource.Encode(field))
	}
	return got, nil
}

func (v *Vault) fetchSecret(ctx context.Context, pin resource.SecretPin) (fetched, error) {
	in := &secretsmanager.GetSecretValueInput{SecretId: &pin.Name}
	if pin.Version != "" {
		in.VersionId = &pin.Version
	}
	out, err := secretsmanager.NewFromConfig(v.cfg).GetSecretValue(ctx, in)
	if err != nil {
		return fetched{}, err
	}
	if out.SecretString == nil {
		return fetched{}, resource.Block(resource.InvalidSpec, "secret %s is binary, and only text can be referenced", pin.Name)
	}
	return fetched{value: *out.SecretString, version: aws.ToString(out.VersionId), secret: true}, nil
}

func (v *Vault) fetchParameter(ctx context.Context, pin resource.SecretPin) (fetched, error) {
	name := pin.Name
	if pin.Version != "" {
		name = withoutSelector(name) + ":" + pin.Version
	}
	out, err := ssm.NewFromConfig(v.cfg).GetParameter(ctx, &ssm.GetParameterInput{Name: &name, WithDecryption: aws.Bool(true)})
	if err != nil {
		return fetched{}, err
	}
	if out.Parameter == nil {
		return fetched{}, errMissing
	}
	parameter := out.Parameter
	return fetched{
		value: aws.ToString(parameter.Value), version: strconv.FormatInt(parameter.Version, 10),
		stamp:  strconv.FormatInt(aws.ToTime(parameter.LastModifiedDate).UnixMilli(), 10),
		secret: parameter.Type == types.ParameterTypeSecureString,
	}, nil
}

// withoutSelector drops the ":version" or ":label" of a parameter's name or ARN.
func withoutSelector(name string) string {
	colons := 0
	if strings.HasPrefix(name, "arn:") {
		colons = 5
	}
	parts := strings.Split(name, ":")
	return strings.Join(parts[:min(len(parts), colons+1)], ":")
}
