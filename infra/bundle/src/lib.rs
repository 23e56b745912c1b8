//! Turns a template, a sam build folder or a cdk.out into files to drop.
