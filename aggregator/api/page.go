package api

var pageOperations []operation
