package main

import (
	"fmt"

	"github.com/google/uuid"

	"kubehook"
)

func useDependency(*kubehook.Event, *kubehook.Object) error {
	first, second := uuid.New(), uuid.New()
	fmt.Println(uuid.NewSHA1(uuid.NameSpaceDNS, []byte("example.com")), first != second)
	return nil
}
