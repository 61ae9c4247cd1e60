package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/wayout/wayout/credentials"
)

var cloudNames = []string{"azure", "openstack", "vsphere", "aws"}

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
	flags.StringVar(&c.name, "cloud", "azure", "one of "+strings.Join(cloudNames, ", "))
	flags.BoolVar(&c.azure.DisableManagedIdentity, "disable-identity-extension-auth", false, "azure: turn off the managed identity, which outranks a client secret")
	flags.StringVar(&c.openStack.Cloud, "os-cloud", "", `openstack: the entry of clouds.yaml (default "openstack", else the only one)`)
	flags.StringVar(&c.aws.Profile, "profile", "", `aws: the profile to write (default "default")`)
	flags.StringArrayVar(&c.required, "map", nil, "for another cloud: put a Secret's key in a field, as `KEY=PATH`; repeatable.\nPATH is names joined by dots, or by | if one of them has a dot")
	flags.StringArrayVar(&c.optional, "map-optional", nil, "as --map, for a `KEY=PATH` that the Secret may lack")
	flags.StringArrayVar(&c.clear, "clear", nil, "with --map: remove the field at `PATH`; repeatable")
	flags.StringVar(&c.format, "format", "", "with --map: yaml (also JSON) or ini (default: told from the content)")
	complete(cmd, "cloud", cloudNames...)
	complete(cmd, "format", "yaml", "ini")
}

func complete(cmd *cobra.Command, flag string, values ...string) {
	// It fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
}

func (c *cloudFlags) cloud(flags *pflag.FlagSet) (credentials.Cloud, error) {
	chosen := "--cloud " + c.name
	if len(c.required)+len(c.optional) > 0 {
		if chosen = "--map"; flags.Changed("cloud") {
			return credentials.Cloud{}, usagef("--map defines a cloud of its own, so leave out --cloud")
		}
	}
	for _, need := range [][2]string{
		{"disable-identity-extension-auth", "--cloud azure"}, {"os-cloud", "--cloud openstack"},
		{"profile", "--cloud aws"}, {"clear", "--map"}, {"format", "--map"},
	} {
		if flags.Changed(need[0]) && chosen != need[1] {
			return credentials.Cloud{}, fmt.Errorf("--%s needs %s", need[0], need[1])
		}
	}
	switch chosen {
	case "--map":
		return c.custom()
	case "--cloud azure":
		return credentials.Azure(c.azure), nil
	case "--cloud openstack":
		return credentials.OpenStack(c.openStack), nil
	case "--cloud vsphere":
		return credentials.VSphere(credentials.VSphereOptions{}), nil
	case "--cloud aws":
		return credentials.AWS(c.aws), nil
	}
	return credentials.Cloud{}, fmt.Errorf("--cloud %q is not one of %s; for another cloud, use --map", c.name, strings.Join(cloudNames, ", "))
}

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

func splitPath(path string) []string {
	if strings.Contains(path, "|") {
		return strings.Split(strings.TrimPrefix(path, "|"), "|") // "|a.b" is one name
	}
	return strings.Split(path, ".")
}
