package main

import (
	"fmt"

	"github.com/google/uuid"

	"kubehook"
)

func useDependency(*kubehook.Event, *kubehook.Object) error {
	fmt.Println(uuid.NewSHA1(uuid.NameSpaceDNS, []byte("example.com")), uuid.New() != uuid.New())
	return nil
}
