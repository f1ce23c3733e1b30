mod contract;
mod tables;
mod values;
