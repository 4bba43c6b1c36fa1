def order(invoice):
    return {"to": invoice["vendor"], "amount": invoice["total"], "purpose": "billing", "memo": invoice["number"]}
