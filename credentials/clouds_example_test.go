package credentials_test

import (
	"context"
	"fmt"
	"log"

	"github.com/wayout/wayout/credentials"
)

func ExampleOpenStack() {
	config := []byte("[Global]\nregion = one ; the only one\nusername = old\npassword = stale\n")
	source := credentials.Map(map[string][]byte{"clouds.yaml": []byte(`
clouds:
  openstack:
    auth:
      application_credential_id: "0123"
      application_credential_secret: "s3cret#1"
`)})
	result, err := credentials.Merge(context.Background(), credentials.OpenStack(credentials.OpenStackOptions{}), config, source)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s", result.Bytes())
	// Output:
	// [Global]
	// region = one ; the only one
	// application-credential-id = "0123"
	// application-credential-secret = "s3cret#1"
}

func ExampleVSphere() {
	config := []byte("vcenter:\n  site-a:\n    server: vc1.example.com\n")
	source := credentials.Map(map[string][]byte{
		"vc1.example.com.username": []byte("ops@vsphere.local"),
		"vc1.example.com.password": []byte("s3cret"),
	})
	result, err := credentials.Merge(context.Background(), credentials.VSphere(credentials.VSphereOptions{}), config, source)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result)
	// Output: from the map: added vcenter.site-a.user, added vcenter.site-a.password
}

func ExampleAWS() {
	config := []byte("[ci]\nregion = eu-west-1\naws_session_token = stale\n")
	source := credentials.Env([]string{"AWS_ACCESS_KEY_ID=my-key", "AWS_SECRET_ACCESS_KEY=s3cret"})
	result, err := credentials.Merge(context.Background(), credentials.AWS(credentials.AWSOptions{Profile: "ci"}), config, source)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s", result.Bytes())
	// Output:
	// [ci]
	// region = eu-west-1
	// aws_access_key_id = my-key
	// aws_secret_access_key = s3cret
}

func ExampleCustom() {
	cloud, err := credentials.Custom(credentials.Mapping{
		Name:   "Example Cloud",
		Format: credentials.FormatINI,
		Fields: []credentials.Field{{Key: "api_pin", Path: []string{"Global", "pin"}}},
		Clear:  [][]string{{"Global", "pin-file"}},
	})
	if err != nil {
		log.Fatal(err)
	}
	config := []byte("[Global]\nzone = a\npin-file = /etc/pin\n")
	result, err := credentials.Merge(context.Background(), cloud, config, credentials.Env([]string{"API_PIN=1234"}))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(result.Redacted())
	// Output:
	// {
	//   "global": {
	//     "pin": "[hidden]",
	//     "zone": "a"
	//   }
	// }
}

func ExampleResult_Warnings() {
	config := []byte("[VirtualCenter \"vc1\"]\n[VirtualCenter \"vc2\"]\nuser = ops\npassword = s3cret\n")
	source := credentials.Map(map[string][]byte{"vc1.username": []byte("ops"), "vc1.password": []byte("hunter2")})
	result, err := credentials.Merge(context.Background(), credentials.VSphere(credentials.VSphereOptions{}), config, source)
	if err != nil {
		log.Fatal(err)
	}
	for _, warning := range result.Warnings() {
		fmt.Println(warning)
	}
	// Output: the Secret has no credentials for the vCenter vc2, which keeps those that the config gives it
}
