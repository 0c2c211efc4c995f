package api

var estimateOperations []operation
