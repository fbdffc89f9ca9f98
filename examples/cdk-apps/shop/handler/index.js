const { DynamoDBClient, PutItemCommand } = require("@aws-sdk/client-dynamodb");

const dynamodb = new DynamoDBClient({});

exports.handler = async ({ id, cents }) => {
  const total = Math.round(cents * (1 + Number(process.env.TAX_PERCENT) / 100));
  const Item = { id: { S: id }, total: { N: String(total) } };
  await dynamodb.send(new PutItemCommand({ TableName: process.env.TABLE, Item }));
  return { total };
};
