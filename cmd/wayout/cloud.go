package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/wayout/wayout/credentials"
	"github.com/wayout/wayout/internal/cloudconfig"
)

// cloudFlags choose the mapping for merge.
type cloudFlags struct {
	name      string
	azure     credentials.AzureOptions
	openStack credentials.OpenStackOptions
	aws       credentials.AWSOptions

	format                    string
	required, optional, clear []string
}

func (c *cloudFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&c.name, "cloud", "azure", "one of "+strings.Join(cloudconfig.Names(), ", "))
	flags.BoolVar(&c.azure.DisableManagedIdentity, "disable-identity-extension-auth", false,
		"azure: turn off the managed identity, even where it would otherwise stay")
	flags.StringVar(&c.openStack.Cloud, "os-cloud", "",
		`openstack: the entry of clouds.yaml, or the [Global "name"] of cloud.conf `+
			`(default: [Global], else "openstack", else the only one)`)
	flags.StringVar(&c.aws.Profile, "profile", "", `aws: the profile to write (default "default")`)
	flags.StringArrayVar(&c.required, "map", nil,
		"for another cloud: put a Secret's key in a field, as `KEY=PATH`; repeatable.\n"+
			"PATH is names joined by dots, or by | if one of them has a dot")
	flags.StringArrayVar(&c.optional, "map-optional", nil, "as --map, for a `KEY=PATH` that the Secret may lack")
	flags.StringArrayVar(&c.clear, "clear", nil, "with --map: remove the field at `PATH`; repeatable")
	flags.StringVar(&c.format, "format", "", "with --map: yaml (also JSON) or ini (default: told from the content)")
	complete(cmd, "cloud", cloudconfig.Names()...)
	complete(cmd, "format", "yaml", "ini")
}

// complete has the shell offer these values for a flag.
func complete(cmd *cobra.Command, flag string, values ...string) {
	// It fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
}

// cloud returns the Cloud that the flags choose, and refuses a flag that belongs to
// another.
func (c *cloudFlags) cloud(flags *pflag.FlagSet) (credentials.Cloud, error) {
	chosen := "--cloud " + c.name
	if len(c.required)+len(c.optional) > 0 {
		chosen = "--map"
		if flags.Changed("cloud") {
			return credentials.Cloud{}, errors.New("--map defines a cloud of its own, so leave out --cloud")
		}
	}
	for _, need := range []struct{ flag, choice string }{
		{"disable-identity-extension-auth", "--cloud azure"}, {"os-cloud", "--cloud openstack"},
		{"profile", "--cloud aws"}, {"clear", "--map"}, {"format", "--map"},
	} {
		if flags.Changed(need.flag) && chosen != need.choice {
			return credentials.Cloud{}, fmt.Errorf("--%s needs %s", need.flag, need.choice)
		}
	}
	if chosen == "--map" {
		return c.custom()
	}
	switch cloudconfig.Lookup(c.name) {
	case cloudconfig.Azure:
		return credentials.Azure(c.azure), nil
	case cloudconfig.OpenStack:
		return credentials.OpenStack(c.openStack), nil
	case cloudconfig.VSphere:
		return credentials.VSphere(credentials.VSphereOptions{}), nil
	case cloudconfig.AWS:
		return credentials.AWS(c.aws), nil
	}
	return credentials.Cloud{}, fmt.Errorf("--cloud %q is not one of %s; for another cloud, use --map",
		c.name, strings.Join(cloudconfig.Names(), ", "))
}

// custom returns the Cloud that --map and its companions describe.
func (c *cloudFlags) custom() (credentials.Cloud, error) {
	mapping := credentials.Mapping{Name: "custom", Format: credentials.Format(c.format)}
	if c.format == "json" {
		mapping.Format = credentials.FormatYAML
	}
	for i, text := range append(c.required, c.optional...) {
		key, path, ok := strings.Cut(text, "=")
		if !ok {
			return credentials.Cloud{}, fmt.Errorf("the mapping %q is not KEY=PATH", text)
		}
		mapping.Fields = append(mapping.Fields, credentials.Field{Key: key, Path: splitPath(path), Optional: i >= len(c.required)})
	}
	for _, path := range c.clear {
		mapping.Clear = append(mapping.Clear, splitPath(path))
	}
	return credentials.Custom(mapping)
}

// splitPath splits a field's path at each "|" or, if it has none, at each dot.
func splitPath(path string) []string {
	if strings.Contains(path, "|") {
		return strings.Split(strings.TrimPrefix(path, "|"), "|") // "|a.b" is one name
	}
	return strings.Split(path, ".")
}
