package api

var placeOperations []operation
