package cloudconfig

import (
	"bytes"
	"cmp"

	"github.com/wayout/wayout/internal/edit"
)

// OpenStack describes a cloud.conf, as OpenStack's cloud provider and CSI drivers
// read it, or a clouds.yaml. An empty config counts as a cloud.conf.
var OpenStack = &Cloud{
	Name:      "openstack",
	Title:     openStackTitle,
	Format:    openStackFormat,
	signature: keyPattern(`auth[-_]url|clouds|use-clouds|application[-_]credential[-_]id`),
	logins:    openStackLogins,
}

const openStackTitle = "OpenStack"

// The formats of OpenStack's configs. Gophercloud rejects a repeated YAML key.
var (
	cloudsYAMLFormat = edit.YAML{UniqueKeys: true}
	openStackFormat  = edit.Detect{YAML: cloudsYAMLFormat, Blank: edit.Gcfg{}}
)

// An OpenStackConfig is one cloud of a cloud.conf or of a clouds.yaml.
type OpenStackConfig struct {
	Settings  map[Setting]string // those that are not empty
	CloudConf bool               // the file is a cloud.conf, and not a clouds.yaml
	// UseClouds is set when a cloud.conf has the provider fill its empty fields from
	// a clouds.yaml.
	UseClouds bool
	// NamesCloud is set when a cloud.conf names an entry of a clouds.yaml, whose login
	// the provider then uses in place of this one.
	NamesCloud bool

	doc   edit.Document
	cloud string // the entry of a clouds.yaml, or the name of a [Global "name"] section
}

// ParseCloudsYAML reads one cloud of a file that can only be a clouds.yaml.
func ParseCloudsYAML(file []byte, cloud string) (OpenStackConfig, error) {
	return parseOpenStack(cloudsYAMLFormat, file, cloud)
}

func parseOpenStack(format edit.Format, file []byte, cloud string) (OpenStackConfig, error) {
	doc, err := Parse(format, file)
	if err != nil {
		return OpenStackConfig{}, err
	}
	return ReadOpenStack(doc, cloud)
}

// ReadOpenStack reads a document of [OpenStack]'s format. An empty cloud means a
// cloud.conf's plain [Global], else the one named "openstack", else the only one. A
// file with no cloud at all reads as one with no settings.
func ReadOpenStack(doc edit.Document, cloud string) (OpenStackConfig, error) {
	var file struct{ Clouds map[string]cloudEntry }
	o := OpenStackConfig{Settings: map[Setting]string{}, doc: doc, CloudConf: isINI(doc)}
	if o.CloudConf {
		var err error
		o.cloud, err = chooseSection(doc, cloud)
		if err != nil {
			return OpenStackConfig{}, err
		}
		o.UseClouds = isTrue(doc.Get(o.sectionPath("use-clouds")...))
		o.NamesCloud = stringAt(doc, o.sectionPath("cloud")...) != ""
	} else {
		var err error
		if file.Clouds = plainClouds(doc); file.Clouds == nil {
			err = decodeYAML(doc, &file, "clouds, each cloud in it and its auth to be mappings")
		}
		if _, ok := doc.Settings()["clouds"]; !ok && len(doc.Settings()) > 0 {
			err = &edit.Error{Reason: "it has settings but no clouds mapping, so it is neither a clouds.yaml nor a cloud.conf"}
		}
		if err == nil {
			o.cloud, err = chooseCloud(file.Clouds, cloud)
		}
		if err != nil {
			return OpenStackConfig{}, err
		}
	}
	for _, p := range places {
		path := o.path(p)
		if path == nil {
			continue
		}
		decoded := file.Clouds[o.cloud].Auth[p.setting]
		if p.yaml == inCloud {
			decoded = file.Clouds[o.cloud].Other[string(p.setting)]
		}
		value, err := stringField(doc, path, decoded)
		if err != nil {
			return OpenStackConfig{}, err
		}
		if value != "" {
			o.Settings[p.setting] = value
		}
	}
	return o, nil
}

// A cloudEntry holds the scalars of one cloud in a clouds.yaml, as they are written.
type cloudEntry struct {
	Auth  map[Setting]scalar
	Other map[string]scalar `yaml:",inline"`
}

// plainClouds saves parsing a clouds.yaml again, if its clouds are well formed and have only
// strings for settings. It then returns an empty entry for each, and otherwise nil.
func plainClouds(doc edit.Document) map[string]cloudEntry {
	clouds, ok := doc.Get("clouds").(map[any]any)
	if !ok || bytes.Contains(doc.Text(), []byte("<<")) { // a merge key works otherwise on a struct
		return nil
	}
	entries := make(map[string]cloudEntry, len(clouds))
	for key, value := range clouds {
		name, named := key.(string)
		cloud, _ := value.(map[any]any)
		auth, hasAuth := cloud["auth"].(map[any]any)
		if !named || !hasAuth {
			return nil
		}
		for _, p := range places {
			in := auth
			if p.yaml == inCloud {
				in = cloud
			}
			switch in[string(p.setting)].(type) {
			case string, nil:
			default:
				return nil
			}
		}
		entries[name] = cloudEntry{}
	}
	return entries
}

// chooseSection returns the name of the [Global "name"] section to use, or "" for the
// plain one. Cinder's CSI driver takes each of them for a cloud of its own. In a file
// with no named section, asked can only be meant for the Secret's clouds.yaml.
func chooseSection(doc edit.Document, asked string) (string, error) {
	sections := edit.Subsections(doc, "Global")
	if sections[""] && (asked == "" || len(sections) == 1) || len(sections) == 0 {
		return "", nil
	}
	return chooseCloud(sections, asked)
}

// chooseCloud returns the name of the entry to use. Its errors list no names, since in
// a file that is wrongly indented they could be anything.
func chooseCloud[T any](clouds map[string]T, asked string) (string, error) {
	name := cmp.Or(asked, "openstack")
	if _, found := clouds[name]; found || len(clouds) == 0 {
		return name, nil
	}
	if asked != "" {
		return "", entryError{refuse("it has no cloud named %q", asked)}
	}
	if len(clouds) > 1 {
		return "", entryError{refuse("it has %d clouds and none is named %q; name the one to use", len(clouds), name)}
	}
	for only := range clouds {
		name = only
	}
	return name, nil
}

// Fields calls yield with each setting that the format has, and its path.
func (o OpenStackConfig) Fields(yield func(Setting, []string) bool) {
	for _, p := range places {
		if path := o.path(p); path != nil && !yield(p.setting, path) {
			return
		}
	}
}

// path returns where this config keeps a setting, or nil if its format lacks it.
func (o OpenStackConfig) path(p place) []string {
	switch {
	case o.CloudConf && p.ini != "" && o.cloud != "":
		return []string{"Global", o.cloud, p.ini}
	case o.CloudConf && p.ini != "":
		return []string{"Global", p.ini}
	case o.CloudConf, p.yaml == nowhere:
		return nil
	case p.yaml == inCloud:
		return []string{"clouds", o.cloud, string(p.setting)}
	}
	return []string{"clouds", o.cloud, "auth", string(p.setting)}
}

// sectionPath returns the path of a field that is directly in the cloud's section or
// entry.
func (o OpenStackConfig) sectionPath(name string) []string {
	return o.path(place{Setting(name), name, inCloud})
}

// openStackLogins returns the config's one login.
func openStackLogins(config []byte, options LoginOptions) ([]Login, *LoginProblem) {
	o, err := parseOpenStack(openStackFormat, config, options.Entry)
	if err != nil {
		return nil, unusable(openStackTitle, err)
	}
	return []Login{{TLS: o.tls(options.Home)}}, nil
}
