package cloudconfig

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/wayout/wayout/internal/edit"
)

// VSphere describes the config of vSphere's cloud provider and CSI driver.
var VSphere = &Cloud{
	Name:      "vsphere",
	Title:     vSphereTitle,
	Format:    vSphereFormat,
	signature: `^[ \t]*\[[ \t]*VirtualCenter\b|` + keyPattern(`vcenter|datacenters|insecure-?flag`),
	logins:    vSphereLogins,
}

const vSphereTitle = "vSphere"

// maxVCenters bounds the edits of a merge, each of which is compared with every key.
const maxVCenters = 250

var vSphereFormat = edit.Detect{Blank: edit.Gcfg{}}

// The fields of an entry that hold its credentials, in both formats.
const (
	VSphereUser     = "user"
	VSpherePassword = "password"
)

// The fields of an INI entry with which the CSI driver borrows a session, and ignores
// the user and the password.
const (
	VSphereSessionURL   = "vc-session-manager-url"
	VSphereSessionToken = "vc-session-manager-token"
)

// A VCenter is one entry of a vSphere config, with what it inherits from the
// global section filled in.
type VCenter struct {
	Path   []string // of the section or mapping that is its own
	Global bool     // only the global section names it, and Path leads there

	Server, Port, User, Password, CAFile, Thumbprint string

	Insecure bool
	// NamesSecret is set when the provider is told to look for credentials in a
	// Secret, by both its name and its namespace, or in a directory.
	NamesSecret bool
	// SharesSession is set when the entry has [VSphereSessionURL].
	SharesSession bool
	// Inherits is set when the user or the password is left to the global section.
	Inherits bool
	// LacksServer is set for a YAML entry with no server, which makes the provider
	// refuse the whole config. Server is then the entry's name.
	LacksServer bool
	// CutPassword describes Password if a comment may have cut it short.
	CutPassword string
}

// Name returns the name of the entry. The global section goes by its server.
func (v VCenter) Name() string {
	if v.Global {
		return v.Server
	}
	return v.Path[len(v.Path)-1]
}

// ParseVSphere is [ReadVSphere] for a file as it was saved. If the provider would
// refuse one of the entries, it returns them all along with the problem.
func ParseVSphere(file []byte) ([]VCenter, *LoginProblem) {
	doc, err := Parse(vSphereFormat, file)
	if err != nil {
		return nil, unusable(vSphereTitle, err)
	}
	vcenters, err := ReadVSphere(doc)
	if err != nil {
		return nil, unusable(vSphereTitle, err)
	}
	for _, v := range vcenters {
		if v.LacksServer {
			return vcenters, &LoginProblem{
				Problem: "the vSphere config's entry " + Printable(v.Name()) + " has no server, so the provider refuses the whole file",
				Fix:     "set server in each entry under vcenter; in YAML the entry's name does not stand for it",
			}
		}
	}
	return vcenters, nil
}

// ReadVSphere returns the vCenters in a vSphere config, sorted by
// name, and last the one that only the global section names.
func ReadVSphere(doc edit.Document) ([]VCenter, error) {
	var file struct {
		Global  map[string]scalar
		Vcenter map[string]map[string]scalar
	}
	globalPath, entriesKey := []string{"global"}, "vcenter"
	if isINI(doc) {
		globalPath, entriesKey = []string{"Global"}, "VirtualCenter"
		file.Vcenter = map[string]map[string]scalar{}
		entries, _ := doc.Settings()["virtualcenter"].(map[any]any)
		for name, entry := range entries {
			if _, ok := entry.(map[any]any); !ok {
				return nil, refuse(`expected [VirtualCenter "name"], but one such section has no name`)
			}
			file.Vcenter[fmt.Sprint(name)] = nil
		}
	} else {
		if err := decodeYAML(doc, &file, "global, vcenter and each entry in it to be mappings"); err != nil {
			return nil, err
		}
		// The provider joins repeated mappings here, where the editor sees the last.
		if last, _ := doc.Get(entriesKey).(map[any]any); len(last) != len(file.Vcenter) {
			return nil, refuse("expected all vCenters under one vcenter key")
		}
	}

	if len(file.Vcenter) > maxVCenters {
		return nil, refuse("it has more than the limit of %d vCenters", maxVCenters)
	}

	global, err := readVCenter(doc, globalPath, file.Global)
	if err != nil {
		return nil, err
	}
	global.Global = true
	global.Port = cmp.Or(global.Port, "443")
	cut := cutPasswords(doc)
	global.CutPassword = cut[""]
	if !isINI(doc) && file.Vcenter[global.Server] == nil {
		delete(file.Vcenter, global.Server) // the provider puts the global section in place of a null entry
	}
	var list []VCenter
	for _, name := range slices.Sorted(maps.Keys(file.Vcenter)) {
		v, err := readVCenter(doc, []string{entriesKey, name}, file.Vcenter[name])
		if err != nil {
			return nil, err
		}
		v.LacksServer = v.Server == "" && !isINI(doc)
		v.Server = cmp.Or(v.Server, name)
		v.CutPassword = cut[name]
		v.SharesSession = isINI(doc) && stringAt(doc, entriesKey, name, VSphereSessionURL) != ""
		list = append(list, v.inheriting(global))
	}
	if _, listed := file.Vcenter[global.Server]; global.Server != "" && !listed {
		list = append(list, global)
	}
	if len(list) == 0 {
		return nil, refuse(`it names no vCenter; expected a [VirtualCenter "name"] section, an entry under vcenter, or a global server`)
	}
	return list, nil
}

// readVCenter reads the section or mapping at path. For YAML, decoded holds its fields
// as they are written.
func readVCenter(doc edit.Document, path []string, decoded map[string]scalar) (VCenter, error) {
	field := func(ini, yaml string) []string {
		if isINI(doc) {
			return append(slices.Clip(path), ini)
		}
		return append(slices.Clip(path), yaml)
	}
	var firstErr error
	get := func(ini, yaml string) string {
		value, err := stringField(doc, field(ini, yaml), decoded[yaml])
		firstErr = cmp.Or(firstErr, err)
		return value
	}
	v := VCenter{
		Path:       slices.Clip(path),
		Server:     get("server", "server"),
		Port:       get("port", "port"),
		User:       get(VSphereUser, VSphereUser),
		Password:   get(VSpherePassword, VSpherePassword),
		CAFile:     get("ca-file", "caFile"),
		Thumbprint: get("thumbprint", "thumbprint"),
		Insecure:   isTrue(doc.Get(field("insecure-flag", "insecureFlag")...)),
	}
	name, namespace := get("secret-name", "secretName"), get("secret-namespace", "secretNamespace")
	v.NamesSecret = name != "" && namespace != ""
	// Only the global section has a directory, and beside a Secret neither counts.
	if isGlobal := len(path) == 1; isGlobal && get("secrets-directory", "secretsDirectory") != "" {
		v.NamesSecret = name == "" && namespace == ""
	}
	return v, firstErr
}

// cutPasswords describes the passwords that a comment may have cut short, by the name
// of their entry. The global section's is under "".
func cutPasswords(doc edit.Document) map[string]string {
	cut := map[string]string{}
	for _, v := range cutSecrets(doc) {
		known := v.Section == "virtualcenter" || v.Section == "global" && v.Subsection == ""
		if known && v.Name == VSpherePassword && !v.Overridden {
			cut[v.Subsection] = describeCut(v)
		}
	}
	return cut
}

// inheriting returns the entry with what it lacks taken from the global section.
func (v VCenter) inheriting(global VCenter) VCenter {
	v.Port = cmp.Or(v.Port, global.Port)
	v.CAFile = cmp.Or(v.CAFile, global.CAFile)
	v.Thumbprint = cmp.Or(v.Thumbprint, global.Thumbprint)
	v.Insecure = v.Insecure || global.Insecure
	v.NamesSecret = v.NamesSecret || global.NamesSecret
	v.Inherits = !v.NamesSecret && (v.User == "" || v.Password == "")
	if v.Inherits && v.Password == "" {
		v.CutPassword = cmp.Or(v.CutPassword, global.CutPassword)
	}
	if v.Inherits {
		v.User, v.Password = cmp.Or(v.User, global.User), cmp.Or(v.Password, global.Password)
	}
	return v
}
