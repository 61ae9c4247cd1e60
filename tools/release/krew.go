package main

import (
	"bytes"
	"regexp"
	"text/template"
)

// semanticVersion matches the versions that krew accepts, which start with a v.
var semanticVersion = regexp.MustCompile(`^v(0|[1-9]\d*)(\.(0|[1-9]\d*)){2}` +
	`(-[0-9A-Za-z-]+(\.[0-9A-Za-z-]+)*)?(\+[0-9A-Za-z-]+(\.[0-9A-Za-z-]+)*)?$`)

// A download tells krew where one platform's archive is, and which file of it to run.
type download struct {
	platform
	URI, SHA256, Plugin string
}

// Values are quoted, or YAML would read the architecture 386 as a number.
var manifestTemplate = template.Must(template.New("").Parse(`apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: wayout
spec:
  version: {{printf "%q" .Version}}
  homepage: https://github.com/wayout/wayout
  shortDescription: Find and mend pods that fail behind a proxy
  description: |
    Finds the workloads that will fail behind a corporate proxy, or leak its
    password, and gives them the proxy's settings and its CA. It also prints
    the NO_PROXY list that a cluster needs, and checks routes from inside a pod.
  platforms:
{{- range .Downloads}}
    - selector:
        matchLabels: {os: {{printf "%q" .OS}}, arch: {{printf "%q" .Arch}}}
      uri: {{printf "%q" .URI}}
      sha256: {{printf "%q" .SHA256}}
      bin: {{.Plugin}}
      files:
        - {from: {{.Plugin}}, to: .}
        - {from: LICENSE, to: .}
        - {from: THIRD-PARTY-LICENSES, to: .}
{{- end}}
`))

// krewManifest returns the file from which krew installs the plugin.
func krewManifest(version string, downloads []download) ([]byte, error) {
	var manifest bytes.Buffer
	err := manifestTemplate.Execute(&manifest, map[string]any{"Version": version, "Downloads": downloads})
	return manifest.Bytes(), err
}
