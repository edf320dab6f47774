package cloudformation

import (
	"archive/zip"
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"slices"
	"strings"

	"konverge/internal/sandbox/cloudcontrol"
	"konverge/internal/sandbox/wire"
)

// maxVersions is the quota on the live versions of one private extension.
const maxVersions = 50

// extension is a private or activated resource type, hook or module, in one account and region.
type extension struct {
	arn, family, name string
	// versions are the live ones, oldest first. registered counts all there ever were.
	versions   []*extensionVersion
	registered int
	current    *extensionVersion
}

type extensionVersion struct{ arn, schema string }

func extensionARN(account, region, family, name string) string {
	return fmt.Sprintf("arn:aws:cloudformation:%s:%s:type/%s/%s", region, account, strings.ToLower(family), strings.ReplaceAll(name, "::", "-"))
}

// extensionAt finds a live extension by its own ARN or a version's.
func (s *Service) extensionAt(arn string) (*extension, *extensionVersion) {
	if e := s.extensions[arn]; e != nil {
		return e, e.current
	}
	if e := s.extensions[path.Dir(arn)]; e != nil {
		if i := slices.IndexFunc(e.versions, func(v *extensionVersion) bool { return v.arn == arn }); i >= 0 {
			return e, e.versions[i]
		}
	}
	return nil, nil
}

func refusal(code, format string, args ...any) error {
	return &cloudcontrol.HandlerError{Code: code, Message: fmt.Sprintf(format, args...)}
}

func property(r *cloudcontrol.Resource, names ...string) string {
	for _, name := range names {
		if value, ok := r.Properties[name].(string); ok {
			return value
		}
	}
	return ""
}

// standBehindRegistryTypes follows AWS's own handlers, where they are published.
func (s *Service) standBehindRegistryTypes() {
	for _, family := range []string{"Resource", "Hook", "Module"} {
		s.Resources.SetQuirk("AWS::CloudFormation::"+family+"Version", func(_ *cloudcontrol.Store, before, after *cloudcontrol.Resource) error {
			if after == nil {
				return s.deregister(before)
			}
			return s.registerVersion(family, after)
		})
		pointer := "AWS::CloudFormation::" + family + "DefaultVersion"
		s.Resources.SetManner(pointer, cloudcontrol.Manner{Upserts: true, Stays: true})
		s.Resources.SetQuirk(pointer, func(_ *cloudcontrol.Store, _, after *cloudcontrol.Resource) error {
			if after == nil {
				return nil
			}
			return s.pointAt(family, after)
		})
	}
	s.Resources.SetManner("AWS::CloudFormation::Publisher", cloudcontrol.Manner{Upserts: true})
	s.Resources.SetQuirk("AWS::CloudFormation::Publisher", s.registerPublisher)
	s.Resources.SetManner("AWS::CloudFormation::PublicTypeVersion", cloudcontrol.Manner{Upserts: true, Stays: true})
	s.Resources.SetQuirk("AWS::CloudFormation::PublicTypeVersion", s.publish)
	s.Resources.SetQuirk("AWS::CloudFormation::TypeActivation", s.activate)
}

func (s *Service) readPackage(r *cloudcontrol.Resource) (string, error) {
	url := property(r, "SchemaHandlerPackage", "ModulePackage")
	bucket, key, _ := strings.Cut(strings.TrimPrefix(url, "s3://"), "/")
	data, err := s.Objects.Read(s.Resources.Caller(r.Target, "RegisterType"), bucket, key, "")
	if err != nil {
		return "", refusal("GeneralServiceException", "The package %s cannot be read: %s", url, wire.AsError(err).Message)
	}
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err == nil {
		data, err = fs.ReadFile(archive, "schema.json")
	}
	var schema struct{ TypeName string }
	if err != nil || wire.Unmarshal(data, &schema) != nil || schema.TypeName != property(r, "TypeName", "ModuleName") {
		return "", refusal("InvalidRequest", "The package %s has no schema.json for this type name", url)
	}
	return string(data), nil
}

func (s *Service) registerVersion(family string, r *cloudcontrol.Resource) error {
	schema, err := s.readPackage(r)
	if err != nil {
		return err
	}
	name := property(r, "TypeName", "ModuleName")
	arn := extensionARN(r.Account, r.Region, family, name)
	e := cmp.Or(s.extensions[arn], s.deregistered[arn], &extension{arn: arn, family: family, name: name})
	if len(e.versions) >= maxVersions {
		return refusal("GeneralServiceException", "Maximum number of versions exceeded for type %s", name)
	}
	e.registered++
	v := &extensionVersion{fmt.Sprintf("%s/%08d", arn, e.registered), schema}
	if e.versions = append(e.versions, v); len(e.versions) == 1 {
		if err := s.setDefault(e, v); err != nil {
			e.versions = nil
			return err
		}
	}
	s.extensions[arn] = e
	p := r.Properties
	p["Arn"], p["VersionId"], p["IsDefaultVersion"], p["Visibility"] = v.arn, path.Base(v.arn), e.current == v, "PRIVATE"
	if family != "Module" {
		p["TypeArn"] = arn
	}
	return nil
}

func (s *Service) setDefault(e *extension, v *extensionVersion) error {
	if e.family == "Resource" {
		if err := s.Resources.Register(e.name, []byte(v.schema)); err != nil {
			return refusal("InvalidRequest", "The schema is not valid: %v", err)
		}
	}
	e.current = v
	fields := strings.Split(e.arn, ":")
	at := cloudcontrol.Target{Account: fields[4], Region: fields[3], TypeName: "AWS::CloudFormation::" + e.family + "Version"}
	for _, one := range e.versions {
		s.Resources.Amend(at, one.arn, func(m cloudcontrol.Model) { m["IsDefaultVersion"] = one == v })
	}
	return nil
}

func (s *Service) deregister(r *cloudcontrol.Resource) error {
	e, v := s.extensionAt(r.Identifier)
	if v == e.current && len(e.versions) > 1 {
		return refusal("GeneralServiceException", "Version %s is the default version and cannot be deregistered while the type has other versions", path.Base(v.arn))
	}
	if e.versions = slices.DeleteFunc(e.versions, func(other *extensionVersion) bool { return other == v }); len(e.versions) == 0 {
		s.deregistered[e.arn] = e
		delete(s.extensions, e.arn)
	}
	return nil
}

func (s *Service) pointAt(family string, r *cloudcontrol.Resource) error {
	arn := property(r, "TypeVersionArn")
	if name := property(r, "TypeName", "ModuleName"); arn == "" && name != "" {
		arn = extensionARN(r.Account, r.Region, family, name) + "/" + property(r, "VersionId")
	}
	e, v := s.extensionAt(cmp.Or(arn, property(r, "Arn")))
	if e == nil {
		return refusal("NotFound", "The type version %s cannot be found", cmp.Or(arn, property(r, "Arn")))
	}
	if family == "Module" {
		s.Resources.Drop(r.Target, e.current.arn)
		r.Properties = cloudcontrol.Model{"Arn": v.arn}
	} else {
		r.Properties = cloudcontrol.Model{"Arn": e.arn, "TypeVersionArn": v.arn, "TypeName": e.name, "VersionId": path.Base(v.arn)}
	}
	return s.setDefault(e, v)
}

func publisherOf(account string) string { return "sandboxpublisher" + account }

func (s *Service) registerPublisher(_ *cloudcontrol.Store, _, after *cloudcontrol.Resource) error {
	if after == nil {
		return refusal("InvalidRequest", "A publisher cannot be deleted")
	}
	if after.Properties["AcceptTermsAndConditions"] != true {
		return refusal("InvalidRequest", "You must accept the terms and conditions")
	}
	after.Properties["PublisherId"] = publisherOf(after.Account)
	return nil
}

func (s *Service) publish(store *cloudcontrol.Store, _, r *cloudcontrol.Resource) error {
	if r == nil {
		return nil
	}
	publisher := publisherOf(r.Account)
	if _, ok := store.Get(cloudcontrol.Target{Account: r.Account, Region: r.Region, TypeName: "AWS::CloudFormation::Publisher"}, publisher); !ok {
		return refusal("InvalidRequest", "The account is not registered as a publisher")
	}
	e, v := s.extensionAt(cmp.Or(property(r, "Arn"), extensionARN(r.Account, r.Region, property(r, "Type"), property(r, "TypeName"))))
	if e == nil {
		return refusal("NotFound", "The type to publish cannot be found")
	}
	public := extensionARN("", r.Region, e.family, publisher+"/"+e.name)
	s.published[public] = &extension{family: e.family, name: e.name, current: v}
	p := r.Properties
	p["PublicVersionNumber"] = cmp.Or(property(r, "PublicVersionNumber"), "1.0.0")
	p["PublicTypeArn"], p["TypeVersionArn"], p["PublisherId"], p["TypeName"], p["Type"] = public+"/"+property(r, "PublicVersionNumber"), v.arn, publisher, e.name, strings.ToUpper(e.family)
	return nil
}

func (s *Service) activate(_ *cloudcontrol.Store, before, r *cloudcontrol.Resource) error {
	if r == nil {
		delete(s.extensions, before.Identifier)
		return nil
	}
	arn := cmp.Or(property(r, "PublicTypeArn"), extensionARN("", r.Region, property(r, "Type"), property(r, "PublisherId")+"/"+property(r, "TypeName")))
	if s.published[arn] == nil {
		arn = path.Dir(arn)
	}
	public := s.published[arn]
	if public == nil {
		return refusal("NotFound", "The public type cannot be found")
	}
	name := cmp.Or(property(r, "TypeNameAlias"), public.name)
	e := &extension{arn: extensionARN(r.Account, r.Region, public.family, name), family: public.family, name: name}
	if before == nil && s.extensions[e.arn] != nil {
		return refusal("AlreadyExists", "A type named %s is already registered or activated", name)
	}
	schema := strings.ReplaceAll(public.current.schema, public.name, name)
	s.extensions[e.arn] = e
	p := r.Properties
	p["Arn"], p["TypeName"], p["PublisherId"], p["PublicTypeArn"] = e.arn, public.name, path.Base(path.Dir(arn)), cmp.Or(property(r, "PublicTypeArn"), arn)
	return s.setDefault(e, &extensionVersion{e.arn, schema})
}

func typeNotFound(name string) error {
	return wire.StatusErrorf(http.StatusNotFound, "TypeNotFoundException", "The type '%s' cannot be found.", name)
}

// describeExtension is nil for what is not a private or activated extension of the caller's.
func (s *Service) describeExtension(r *wire.Request, in *describeTypeInput) *typeDescription {
	arn := cmp.Or(in.Arn, path.Join(extensionARN(r.Account, r.Region, in.Type, in.TypeName), in.VersionID))
	e, v := s.extensionAt(arn)
	if e == nil || !strings.HasPrefix(arn, r.ARN("cloudformation", "")) {
		return nil
	}
	return &typeDescription{
		Arn: v.arn, Type: strings.ToUpper(e.family), TypeName: e.name, Schema: v.schema, ProvisioningType: "FULLY_MUTABLE",
		DeprecatedStatus: "LIVE", Visibility: "PRIVATE", IsDefaultVersion: v == e.current, DefaultVersionID: path.Base(e.current.arn),
	}
}

type versionSummary struct {
	Arn, Type, TypeName string
	VersionID           string `xml:"VersionId"`
	IsDefaultVersion    bool
}

type versionList struct {
	Summaries members[versionSummary] `xml:"TypeVersionSummaries"`
	NextToken string                  `xml:",omitempty"`
}

func (s *Service) listTypeVersions(r *wire.Request, in *struct{ Arn, Type, TypeName, NextToken string }) (out versionList, err error) {
	if err := r.Allow("cloudformation:ListTypeVersions", "*"); err != nil {
		return out, err
	}
	arn := cmp.Or(in.Arn, extensionARN(r.Account, r.Region, in.Type, in.TypeName))
	e := s.extensions[arn]
	if e == nil || !strings.HasPrefix(arn, r.ARN("cloudformation", "")) {
		return out, wire.Errorf("CFNRegistryException", "The type '%s' cannot be found.", arn)
	}
	page, next, err := wire.Page(e.versions, in.NextToken, 3)
	for _, v := range page {
		out.Summaries.Members = append(out.Summaries.Members, versionSummary{v.arn, strings.ToUpper(e.family), e.name, path.Base(v.arn), v == e.current})
	}
	out.NextToken = next
	return out, err
}
