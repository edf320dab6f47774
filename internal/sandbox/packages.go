package sandbox

import (
	"archive/zip"
	"bytes"
	"fmt"

	"konverge/internal/sandbox/s3"
)

// PackageBucket holds sample extension packages, since only a build makes real ones.
const PackageBucket = "sample-packages"

// widgetSchema is a private resource type. Its second version has one property more.
const widgetSchema = `{
  "typeName": "Acme::Shop::Widget",
  "description": "A sample private type",
  "properties": {"Name": {"type": "string"}, "Size": {"type": "integer"}%s},
  "additionalProperties": false,
  "required": ["Name"],
  "createOnlyProperties": ["/properties/Name"],
  "primaryIdentifier": ["/properties/Name"],
  "handlers": {"create": {"permissions": []}, "read": {"permissions": []}, "update": {"permissions": []}, "delete": {"permissions": []}, "list": {"permissions": []}}
}`

func (s *Sandbox) seedPackages() {
	s.buckets.AddBucket(&s3.Bucket{Name: PackageBucket, Account: Account, Region: Region})
	for key, schema := range map[string]string{
		"widget-1.zip": fmt.Sprintf(widgetSchema, ""),
		"widget-2.zip": fmt.Sprintf(widgetSchema, `, "Colour": {"type": "string"}`),
		"hook-1.zip":   `{"typeName": "Acme::Shop::Inspector"}`,
		"hook-2.zip":   `{"typeName": "Acme::Shop::Inspector"}`,
		"module-1.zip": `{"typeName": "Acme::Shop::Shelf::MODULE"}`,
		"module-2.zip": `{"typeName": "Acme::Shop::Shelf::MODULE"}`,
	} {
		s.buckets.Seed(PackageBucket, key, Package(schema))
	}
}

// Package is an extension's package, as far as the sandbox reads one: a zip with a schema.json.
func Package(schema string) []byte {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	// Writing to memory cannot fail.
	file, _ := archive.CreateHeader(&zip.FileHeader{Name: "schema.json", Method: zip.Store})
	_, _ = file.Write([]byte(schema))
	_ = archive.Close()
	return out.Bytes()
}
